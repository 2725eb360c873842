use std::fmt;

use serde::Serialize;

/// A job's `where`: one SQL expression on the root table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Filter {
    text: String,
    #[serde(skip)]
    reads_other_rows: bool,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.trim().to_owned(), reads_other_rows: true })
    }

    /// The expression in brackets, safe to join to others. The line break ends a trailing `--` or `#` comment.
    pub fn condition(&self) -> String {
        format!("({}\n)", self.text)
    }

    /// Whether its value can change while the root row is locked: it has a subquery, or may call a stored function.
    pub fn reads_other_rows(&self) -> bool {
        self.reads_other_rows
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
