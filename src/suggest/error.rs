use crate::mysql;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is invalid. The text says what is wrong and how to fix it.
    #[error("{0}")]
    Request(String),
    #[error(transparent)]
    Source(#[from] mysql::Error),
}
