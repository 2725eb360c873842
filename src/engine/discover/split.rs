//! When a batch cannot be moved, halves it until the roots that cause the problem are isolated, and skips those.

use crate::error::{BatchError, SkippedRoot};
use crate::row::{KeySet, Tuples};

/// The roots of one batch.
pub struct PendingRoots {
    pub keys: Tuples,
    /// Whether these roots are one half of a batch that could not be moved.
    pub was_halved: bool,
}

#[derive(Default)]
pub struct Splitter {
    /// The batches that are still to be tried. The last one is next.
    pub pending: Vec<PendingRoots>,
    pub skipped: Vec<SkippedRoot>,
}

impl PendingRoots {
    pub fn new(keys: Tuples) -> Self {
        Self { keys, was_halved: false }
    }
}

impl Splitter {
    /// Removes roots from the batch if the error can be handled that way. Any other error is returned.
    pub fn shrink(&mut self, batch: &mut PendingRoots, error: BatchError) -> Result<(), BatchError> {
        match error {
            BatchError::Skip(skipped) => self.skip(batch, skipped),
            BatchError::CannotMove(reason) => self.halve_or_skip(batch, reason, false),
            other => return Err(other),
        }
        Ok(())
    }

    /// Leaves the second half of the batch for later. A batch of one root cannot be halved, so that root is skipped.
    pub fn halve_or_skip(&mut self, batch: &mut PendingRoots, reason: String, transient: bool) {
        if batch.keys.len() == 1 {
            return self.skip(batch, vec![SkippedRoot { key: batch.keys.get(0).to_vec(), reason, transient }]);
        }
        let [first, second] = batch.keys.halves().map(|keys| PendingRoots { keys, was_halved: true });
        self.pending.push(second);
        *batch = first;
    }

    fn skip(&mut self, batch: &mut PendingRoots, skipped: Vec<SkippedRoot>) {
        let keys: KeySet = skipped.iter().map(|root| root.key.as_slice()).collect();
        batch.keys = batch.keys.iter().filter(|key| !keys.contains(key)).collect();
        self.skipped.extend(skipped);
    }
}
