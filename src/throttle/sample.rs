use std::time::{Duration, Instant};

/// Moving this many bytes takes about as long as moving one more row.
const BYTES_PER_ROW_OF_WORK: f64 = 500.0;

/// The measurements of a finished batch, from which the throttle chooses the run's speed.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub roots: usize,
    pub rows: u64,
    pub bytes: u64,
    /// The size of the largest row, in bytes.
    pub largest_row: usize,
    pub delete_statements: u32,
    /// How long the batch's transaction on the source was open.
    pub locked: Duration,
    /// The part of `locked` that a smaller batch would take as well: the round trips and the wait for a commit.
    pub overhead: Duration,
    pub ended: Instant,
}

impl Sample {
    /// The batch's size in rows, with its bytes converted to additional rows.
    pub(super) fn weight(&self) -> f64 {
        self.rows as f64 + self.bytes as f64 / BYTES_PER_ROW_OF_WORK
    }

    /// A sample for a batch of small rows.
    #[cfg(test)]
    pub(super) fn of(roots: usize, rows: u64, locked: Duration, ended: Instant) -> Self {
        Self { roots, rows, bytes: 0, largest_row: 100, delete_statements: 1, locked, overhead: Duration::ZERO, ended }
    }
}
