use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;

/// Why a config cannot be used. No variant holds a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot read the config file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{}", problems.iter().map(|problem| format!("{file}{problem}")).join("\n"))]
    Invalid { file: String, problems: Vec<Problem> },
    #[error("{} changes where the tracking tables are, or how to sign in there: restart to apply it", path.display())]
    NeedsRestart { path: PathBuf },
    #[error("there is no job named {name:?}: {remedy}")]
    UnknownJob { name: String, remedy: String },
}

/// One fault in the file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub line: Option<usize>,
    /// The way to it, such as `jobs.orders.where`. Empty for the file as a whole.
    pub key: String,
    /// What was seen, and the remedy.
    pub message: String,
}

/// Written to follow the file's name.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        write!(f, ": {}", self.message)
    }
}
