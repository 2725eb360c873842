use serde::{Deserialize, Serialize};

/// What one run has done so far. It is written with each completed batch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Progress {
    /// How many roots the run has before it in all. `None` until they are counted.
    pub roots_total: Option<u64>,
    /// The roots dealt with: moved, held back, or found to match no longer.
    pub roots_done: u64,
    pub roots_moved: u64,
    pub roots_held: u64,
    pub batches: u64,
    pub rows: u64,
    pub bytes: u64,
    pub elapsed_ms: u64,
    /// Over the last few seconds.
    pub rows_per_second: f64,
    pub seconds_left: Option<u64>,
    /// In copy order.
    pub tables: Vec<TableProgress>,
    pub notes: Vec<Note>,
}

/// Something that happens to some rows beside their move, such as an older copy that goes to a versions table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Note {
    pub text: String,
    pub rows: u64,
    /// Whether the rows were asked for, and stay behind.
    pub is_shortfall: bool,
}

impl Note {
    /// Adds its rows to the note of the same text, if there is one.
    pub fn add_to(self, notes: &mut Vec<Self>) {
        match notes.iter_mut().find(|note| note.text == self.text) {
            Some(note) => note.rows += self.rows,
            None => notes.push(self),
        }
    }
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}).", self.text, crate::wording::with_noun(self.rows, "row"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TableProgress {
    pub table: String,
    /// Rows that the run wrote.
    pub copied: u64,
    /// Rows that already had an identical copy.
    pub found: u64,
    pub verified: u64,
    pub deleted: u64,
}
