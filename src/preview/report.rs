//! The request for a preview, and its result.

use serde::{Deserialize, Serialize};

use super::SharedRows;
use crate::config::Mode;
use crate::store::{Note, PassId, RunOptions, UtcTime};

#[derive(Debug, Clone)]
pub struct PreviewRequest {
    pub mode: Mode,
    pub options: RunOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Preview {
    /// The cutoff time, which is the value of `NOW()` in the filter, in microseconds since 1970.
    pub clock: i64,
    /// The number of rows of the job's table that the run would process.
    pub roots: u64,
    /// The number of rows in each table, in copy order. A related row that belongs to two rows is counted once.
    pub tables: Vec<TablePreview>,
    /// The rows of the job's table that would be skipped, grouped by reason.
    pub held: Vec<SkipReason>,
    /// The related rows that the run would take although they also belong to a row that is not being archived or
    /// deleted.
    pub pulled: Vec<SharedRows>,
    /// For a restore, the number of restored rows that match the job's filter, and that its next run would therefore
    /// take again. It is `null` for other modes, and if the filter cannot be evaluated in the archive.
    pub matching_again: Option<u64>,
    pub notes: Vec<Note>,
    /// This is set if the run would resume an unfinished scan. The counts then cover only the rest of that scan.
    pub resumes: Option<Resumption>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Resumption {
    /// The id of the unfinished scan.
    pub pass: PassId,
    /// The checkpoint: the key after which the scan resumes. It is `null` if the scan resumes from the first key.
    pub position: Option<String>,
    /// The scan's cutoff time, which is the value of `NOW()` in the filter.
    pub clock: UtcTime,
}

impl std::fmt::Display for Resumption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { pass, position, clock } = self;
        let start = position.as_ref().map_or("from the first key".to_owned(), |key| format!("after key {key}"));
        write!(
            f,
            "The next run resumes the unfinished scan {pass} {start}. It keeps that scan's cutoff time, so NOW() in \
             the filter is {clock}."
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TablePreview {
    pub table: String,
    pub rows: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SkipReason {
    /// Why the rows would be skipped.
    pub reason: String,
    /// The number of rows of the job's table that would be skipped for this reason.
    pub roots: u64,
    /// The keys of a few of those rows.
    pub examples: Vec<String>,
}

impl Preview {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    pub fn roots_held(&self) -> u64 {
        self.held.iter().map(|held| held.roots).sum()
    }
}
