use serde::{Deserialize, Serialize};

/// What one run has done so far. It is updated after each completed batch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Progress {
    /// The total number of rows of the job's table that the run has to process. It is null until they have been
    /// counted.
    pub roots_total: Option<u64>,
    /// The number of rows of the job's table that were processed: moved, skipped, or found not to match the filter any
    /// more.
    pub roots_done: u64,
    /// The number of rows of the job's table that were moved.
    pub roots_moved: u64,
    /// The number of rows of the job's table that were skipped.
    pub roots_held: u64,
    pub batches: u64,
    pub rows: u64,
    pub bytes: u64,
    pub elapsed_ms: u64,
    /// The rate over the last few seconds.
    pub rows_per_second: f64,
    pub seconds_left: Option<u64>,
    /// The counts for each table, in copy order.
    pub tables: Vec<TableProgress>,
    pub notes: Vec<Note>,
}

/// A notice about something unusual that happened to some rows, for example that older copies of them were moved to a
/// versions table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Note {
    pub text: String,
    pub rows: u64,
    /// Whether these rows were requested but were not moved.
    pub is_shortfall: bool,
}

impl Note {
    /// Adds this note to the list, or adds its rows to an existing note with the same text.
    pub fn add_to(self, notes: &mut Vec<Self>) {
        match notes.iter_mut().find(|note| note.text == self.text) {
            Some(note) => note.rows += self.rows,
            None => notes.push(self),
        }
    }
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}).", self.text, crate::wording::pluralize(self.rows, "row"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TableProgress {
    pub table: String,
    /// The number of rows that the run wrote.
    pub copied: u64,
    /// The number of rows that already had an identical copy.
    pub found: u64,
    pub verified: u64,
    pub deleted: u64,
}
