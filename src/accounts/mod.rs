//! Users, roles, sessions and tokens. Every change is written to the audit log.

mod credentials;
mod error;
mod password;
mod rate_limit;
mod sign_in;
mod users;

pub use credentials::{SESSION_LIFETIME, digest, random_secret};
pub use error::Error;
pub use password::MIN_PASSWORD_LENGTH;

pub use crate::store::accounts::{Role, User};
use crate::store::{Actor, Store};
use error::Result;

/// Enforces the rules for users and their credentials, which it keeps in the store.
pub struct Accounts {
    store: Store,
}

impl Accounts {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    pub async fn user(&self, name: &str) -> Result<User> {
        self.store.users().get(name).await?.ok_or_else(|| Error::NoSuchUser(name.to_owned()))
    }

    async fn log(&self, actor: &Actor, action: &str, user: &str, detail: &str) -> Result<()> {
        Ok(self.store.audit_log().add(actor, action, &format!("user {user}"), detail).await?)
    }
}
