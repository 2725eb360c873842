use super::{Failure, Refusal};
use crate::mysql::{self, ErrorClass};
use crate::schema::Trigger;

/// A root that cannot be moved, and is left where it is with all its related rows.
#[derive(Debug, Clone)]
pub struct SkippedRoot {
    pub key: Vec<u8>,
    /// Why it was skipped and what to do, without a final full stop. Reports group roots that have the same reason.
    pub reason: String,
    /// Whether the cause may go away, so that the root is worth trying again at the end of the pass.
    pub transient: bool,
}

impl SkippedRoot {
    pub fn too_large(key: &[u8], max_family_rows: usize) -> Self {
        Self { key: key.to_vec(), reason: Self::too_large_reason(max_family_rows), transient: false }
    }

    pub fn too_large_reason(max_family_rows: usize) -> String {
        format!(
            "it and its related rows come to more than {max_family_rows} rows. Raise `processing.max_family_rows` if \
             one transaction of that size is acceptable"
        )
    }
}

/// A server, under the name that the config gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ServerName {
    Source,
    Destination,
}

/// Why one attempt at a batch failed. The attempt's open transactions are rolled back.
#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    #[error("{server}{}: {error}", table.as_ref().map(|table| format!(", table {table}")).unwrap_or_default())]
    Database { server: ServerName, table: Option<String>, error: mysql::Error },
    /// A concurrent change got in the way, such as a new related row. Another attempt may succeed.
    #[error("{0}")]
    Busy(String),
    /// These roots must be skipped. The batch can be tried again without them.
    #[error("{} rows of the job's table were skipped", .0.len())]
    Skip(Vec<SkippedRoot>),
    /// The batch is too large, or one of its families cannot be moved. The caller halves the batch to find out which.
    /// If only one root is left, it is skipped with this text as the reason.
    #[error("{0}")]
    CannotMove(String),
    /// The server that rows are copied to has a different row with the same primary key or unique key.
    #[error("{0}")]
    Conflict(String),
    /// A copy differs from its source row, or is missing.
    #[error("{0}")]
    Mismatch(String),
    /// The archive has lost rows that this run copied to it.
    #[error("{0}")]
    CopiesLost(String),
    /// A different server answers at the source's address than when the run began.
    #[error("{0}")]
    ServerChanged(String),
    /// The batch would take more rows than its plan allows.
    #[error("{0}")]
    ExceedsPlan(String),
    /// A key that was given as text is not a valid key of the root table.
    #[error("{0}")]
    BadKey(String),
    /// Any other error that retrying would not fix.
    #[error("{0}")]
    Fatal(String),
}

impl BatchError {
    pub fn database(server: ServerName, error: mysql::Error) -> Self {
        Self::Database { server, table: None, error }
    }

    pub fn new_trigger(trigger: &Trigger) -> Self {
        Self::Fatal(format!("{trigger} was added or changed during the run. The next run checks it before it starts"))
    }

    /// Adds the name of the table to a database error, unless it already has one.
    pub fn at(self, table: &str) -> Self {
        match self {
            Self::Database { server, table: None, error } => {
                Self::Database { server, table: Some(table.to_owned()), error }
            }
            other => other,
        }
    }

    /// Whether a server gave an error of this class.
    pub fn is(&self, class: ErrorClass) -> bool {
        matches!(self, Self::Database { error, .. } if error.class == class)
    }
}

impl From<mysql::Error> for BatchError {
    fn from(error: mysql::Error) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<BatchError> for Failure {
    fn from(error: BatchError) -> Self {
        let message = error.to_string();
        match error {
            BatchError::Conflict(_) | BatchError::Mismatch(_) => Self::Verification(message),
            BatchError::CopiesLost(_) => Self::CopiesLost(message),
            BatchError::ServerChanged(_) => Self::ServerChanged(message),
            BatchError::ExceedsPlan(_) => Self::Refused(Refusal::Plan(message)),
            BatchError::BadKey(_) => Self::Usage(message),
            BatchError::Database { error, .. } if error.is_transient() => Self::Unreachable(message),
            _ => Self::Other(message),
        }
    }
}

/// Turns an error about a missing object or a denied privilege into `None`.
pub fn unless_absent<T>(answer: Result<T, BatchError>) -> Result<Option<T>, BatchError> {
    match answer {
        Err(error) if error.is(ErrorClass::Missing) || error.is(ErrorClass::Denied) => Ok(None),
        answer => answer.map(Some),
    }
}
