use super::rate_limit::ATTEMPT_WINDOW;
use crate::mysql;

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
    #[error("too many failed attempts: try again in {} minutes", ATTEMPT_WINDOW.as_secs() / 60)]
    Throttled,
    #[error("this link has been used or has expired: sign in, or restart `rowferry serve` to get a new link")]
    InvalidSetupLink,
    #[error(transparent)]
    Database(#[from] mysql::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
