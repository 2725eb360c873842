use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;

/// The reason why a config cannot be used. No variant contains a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot read the config file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{}", problems.iter().map(|problem| format!("{file}{problem}")).join("\n"))]
    Invalid { file: String, problems: Vec<Problem> },
    #[error(
        "the edit to {} changes the location of the tracking tables, or the settings for connecting to them. \
         Restart Rowferry to apply it",
        path.display()
    )]
    NeedsRestart { path: PathBuf },
    #[error("there is no job named {name:?}: {remedy}")]
    UnknownJob { name: String, remedy: String },
}

/// One problem in the file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub line: Option<usize>,
    /// The path of the key, such as `jobs.orders.where`. It is empty for a problem with the file as a whole.
    pub key: String,
    /// What was found, and how to fix it.
    pub message: String,
}

/// The text is meant to be printed directly after the file's name.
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
