//! The unit of work that the dispatcher gives to a worker.

use std::cell::Cell;

use tokio::sync::Notify;

/// Roots that one worker moves, in one batch or, if that has to be split, in several.
#[derive(Default)]
pub struct Chunk {
    /// The chunk's sequence number and its last key. This is set only if the chunk can advance the checkpoint.
    pub checkpoint: Option<(u64, String)>,
    /// How many of its roots the run is trying for the first time.
    pub new_root_count: u64,
    /// The ids of the entries in the list of skipped roots that this chunk tries again.
    pub retried_entries: Vec<i64>,
}

impl Chunk {
    pub fn is_retry_of_skipped(&self) -> bool {
        !self.retried_entries.is_empty()
    }
}

/// Adds one to a counter for as long as it lives.
pub struct CountGuard<'a> {
    count: &'a Cell<usize>,
    on_drop: Option<&'a Notify>,
}

impl<'a> CountGuard<'a> {
    pub fn new(count: &'a Cell<usize>, on_drop: Option<&'a Notify>) -> Self {
        count.set(count.get() + 1);
        Self { count, on_drop }
    }
}

impl Drop for CountGuard<'_> {
    fn drop(&mut self) {
        self.count.set(self.count.get() - 1);
        self.on_drop.inspect(|notify| notify.notify_one());
    }
}
