use super::Failure;
use crate::mysql::{self, ErrorClass};
use crate::row::{KeySet, Tuples};
use crate::store::admission::Refusal;

/// A root that must stay in the source for now.
#[derive(Debug, Clone)]
pub struct Hold {
    pub key: Vec<u8>,
    pub reason: String,
    /// Whether the reason may be gone by the end of the pass.
    pub transient: bool,
}

impl Hold {
    pub fn too_large(key: &[u8], most_in_a_family: usize) -> Self {
        let reason = format!("its family has more than {most_in_a_family} rows (max_family_rows)");
        Self { key: key.to_vec(), reason, transient: false }
    }

    /// The roots that none of the holds is on.
    pub fn others(holds: &[Self], roots: &Tuples) -> Tuples {
        let held: KeySet = holds.iter().map(|hold| hold.key.as_slice()).collect();
        roots.iter().filter(|key| !held.contains(key)).collect()
    }
}

/// Why one attempt at a batch came to nothing. Its open transactions roll back.
#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error("{place}: {error}")]
    Database { place: String, error: mysql::Error },
    /// The application holds a row of the batch, or changed what the batch is made of.
    #[error("{0}")]
    Busy(String),
    /// The batch can go without these roots.
    #[error("{} roots are held back", .0.len())]
    Holds(Vec<Hold>),
    /// The batch is above its budget, or has a family that cannot go. Halving it tells which.
    #[error("{0}")]
    Unfit(String),
    /// The other side has a different row in the way of one that is to be copied.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Mismatch(String),
    #[error("{0}")]
    Lost(String),
    #[error("{0}")]
    ServerChanged(String),
    /// The batch would take more than its plan allows.
    #[error("{0}")]
    Unreviewed(String),
    #[error("{0}")]
    BadKey(String),
    #[error("{0}")]
    Fatal(String),
}

impl Setback {
    /// Names the table that the server was asked about.
    pub fn at(self, table: &str) -> Self {
        match self {
            Self::Database { place, error } => Self::Database { place: format!("{place}, table {table}"), error },
            other => other,
        }
    }

    /// Whether a server gave an error of this class.
    pub fn is(&self, class: ErrorClass) -> bool {
        matches!(self, Self::Database { error, .. } if error.class == class)
    }
}

impl From<mysql::Error> for Setback {
    fn from(error: mysql::Error) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<Setback> for Failure {
    fn from(setback: Setback) -> Self {
        let message = setback.to_string();
        match setback {
            Setback::Conflict(_) | Setback::Mismatch(_) => Self::Verification(message),
            Setback::Lost(_) => Self::Lost(message),
            Setback::ServerChanged(_) => Self::ServerChanged(message),
            Setback::Unreviewed(_) => Self::Refused(Refusal::Plan(message)),
            Setback::BadKey(_) => Self::Usage(message),
            Setback::Database { error, .. } if error.is_transient() => Self::Unreachable(message),
            _ => Self::Other(message),
        }
    }
}

/// What is not there, or not to be seen, gives `None`.
pub fn unless_absent<T>(answer: Result<T, Setback>) -> Result<Option<T>, Setback> {
    match answer {
        Err(setback) if setback.is(ErrorClass::Missing) || setback.is(ErrorClass::Denied) => Ok(None),
        answer => answer.map(Some),
    }
}
