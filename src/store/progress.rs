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
