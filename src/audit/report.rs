//! What an audit has found.

use serde::Serialize;

use crate::store::{BatchId, RunId};

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub job: String,
    /// The schemas that were read.
    pub archives: Vec<String>,
    pub batches: u64,
    /// The number of rows that are unchanged since they were verified.
    pub intact: u64,
    /// How many of the intact rows are in a versions table.
    pub versions: u64,
    /// The number of rows that a restore has since taken out of the archive.
    pub restored: u64,
    pub damage: Vec<Damage>,
    /// Sentences that describe what should have been checked but could not be.
    pub unchecked: Vec<String>,
    /// The number of batches that have committed their copies and wait for the job's next run to recover them. They are
    /// not checked.
    pub unfinished_batches: u64,
    #[serde(skip)]
    pub(super) tables: Vec<String>,
}

/// What is wrong with one table's rows of one batch.
#[derive(Debug, Default, Serialize)]
pub struct Damage {
    pub batch: BatchId,
    pub run: RunId,
    pub table: String,
    pub changed: u64,
    pub removed: u64,
    pub changed_keys: Vec<String>,
    pub removed_keys: Vec<String>,
    /// A description of damage that cannot be traced to particular rows.
    pub other: Option<String>,
}

impl Audit {
    pub fn passed(&self) -> bool {
        self.damage.is_empty() && self.unchecked.is_empty()
    }
}
