//! Users, roles, sessions and tokens. Every change is written to the audit log.

mod credentials;
mod password;
mod sign_in;
mod users;

pub use credentials::{SESSION_LIFETIME, digest, random_secret};
pub use password::SHORTEST_PASSWORD;

use crate::mysql;
use crate::store::Store;
pub use crate::store::users::{Role, User};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name, password or label that cannot be used.
    #[error("{0}")]
    Invalid(String),
    #[error("there is already a user named {0}: choose another name")]
    NameTaken(String),
    #[error("there is no user named {0}: add one with `rowferry user add`")]
    NoSuchUser(String),
    #[error("there is no session or token with the id {0}")]
    NoSuchCredential(i64),
    #[error("{0} is the only admin: make someone else an admin first")]
    LastAdmin(String),
    #[error("the name or the password is wrong")]
    WrongPassword,
    #[error("too many failed attempts: try again in {} minutes", sign_in::WINDOW.as_secs() / 60)]
    Throttled,
    #[error("this link has been used or is too old: sign in, or restart `rowferry serve` for a new one")]
    SpentLink,
    #[error(transparent)]
    Database(#[from] mysql::Error),
}

type Result<T> = std::result::Result<T, Error>;

/// The rules about users and their credentials, over the tracking tables.
pub struct Accounts {
    store: Store,
}

impl Accounts {
    pub fn new(store: Store) -> Self {
        Self { store }
    }
}
