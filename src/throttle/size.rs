//! Chooses how large batches are, and how many are under way, so that each holds its locks for a fraction of a second.

use std::time::Duration;

use super::Sample;
use super::reinforce::Reinforcements;

const TARGET: Duration = Duration::from_millis(300);
const TARGET_ROWS: f64 = 20_000.0;
const TARGET_BYTES: f64 = 16.0 * 1024.0 * 1024.0;
const FIRST_ROOTS: f64 = 200.0;
const MOST_ROOTS: f64 = 10_000.0;
/// One for each server.
const BUSY_WORKERS: f64 = 2.0;
/// A batch is at most this many times the size of one that was timed: the next families may be larger than the last.
const MOST_GROWTH: f64 = 8.0;
/// A worker has about four copies of the row that it is writing. One row from each may add up to this.
const BYTES_OF_ROWS_AT_ONCE: usize = 10 << 20;

pub struct Sizer {
    roots: f64,
    /// The share of a batch's time in which it keeps a server busy.
    working: f64,
    /// `None` until a batch has shown what the rows are like.
    largest_row: Option<usize>,
    reinforcements: Reinforcements,
}

impl Default for Sizer {
    fn default() -> Self {
        Self { roots: FIRST_ROOTS, working: 1.0, largest_row: None, reinforcements: Reinforcements::default() }
    }
}

impl Sizer {
    pub fn roots(&self) -> usize {
        self.roots as usize
    }

    /// Distant servers get more batches at a time, since each spends more of its time on the wire. It takes more than
    /// in proportion, because the batches' waits often coincide.
    pub fn workers(&self) -> usize {
        let room = self.largest_row.map_or(1, |bytes| BYTES_OF_ROWS_AT_ONCE / bytes.max(1));
        ((BUSY_WORKERS / self.working.max(0.6).powi(3)) as usize + self.reinforcements.extra).min(room).max(1)
    }

    pub fn record(&mut self, sample: &Sample) {
        if sample.rows == 0 {
            return;
        }
        let work = sample.locked.saturating_sub(sample.overhead).as_secs_f64().max(0.001);
        // Shrinking a batch does nothing for its overhead, so it always gets at least as long again for its work.
        let allowed = TARGET.saturating_sub(sample.overhead).max(sample.overhead.min(TARGET)).as_secs_f64();
        let room =
            (allowed / work).min(TARGET_ROWS / sample.rows as f64).min(TARGET_BYTES / sample.bytes.max(1) as f64);
        let ideal = sample.roots as f64 * room;
        let (working, is_first) = (allowed / (allowed + sample.overhead.as_secs_f64()), self.largest_row.is_none());
        self.working = if is_first { working } else { (self.working + working) / 2.0 };
        // One outsize row is soon forgotten, and does not slow the rest of the run.
        self.largest_row = Some(sample.largest_row.max(self.largest_row.unwrap_or(0) / 10 * 9));
        let before = self.workers();
        self.reinforcements.record(sample);
        let next = match ideal {
            // It had the servers to itself, and the next batches share them.
            _ if is_first => ideal / self.workers() as f64,
            _ if ideal < self.roots / 2.0 => ideal,
            _ if ideal < self.roots => (self.roots + ideal) / 2.0,
            // The batches under way will all say the same before a larger one has been timed.
            _ => self.roots + (ideal - self.roots) / before.max(2) as f64,
        };
        // A further worker may get no time but the others'.
        let next = next * before as f64 / self.workers().max(before) as f64;
        self.roots = next.min(self.roots.max(sample.roots as f64 * MOST_GROWTH)).clamp(1.0, MOST_ROOTS);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    /// The sizer after sixty batches on servers that take `overhead_ms` a batch and `root_micros` a root.
    fn settled(overhead_ms: u64, root_micros: u64) -> Sizer {
        let (mut sizer, overhead) = (Sizer::default(), Duration::from_millis(overhead_ms));
        for _ in 0..60 {
            let roots = sizer.roots();
            let (rows, locked) = (roots as u64, overhead + Duration::from_micros(root_micros * roots as u64));
            sizer.record(&Sample { overhead, ..Sample::of(roots, rows, locked, Instant::now()) });
        }
        sizer
    }

    #[test]
    fn a_batch_settles_at_the_target_time() {
        assert!((2990..=3000).contains(&settled(0, 100).roots()));
        assert!((1..=2).contains(&settled(0, 100_000).roots()));
    }

    #[test]
    fn small_batches_alone_are_no_ground_for_a_large_one() {
        let mut sizer = Sizer::default();
        for _ in 0..10 {
            sizer.record(&Sample::of(200, 200, Duration::from_millis(2), Instant::now()));
        }
        assert_eq!(sizer.roots(), 1600);
    }

    #[test]
    fn one_worker_goes_alone_at_first_and_while_rows_are_huge() {
        assert_eq!(Sizer::default().workers(), 1);
        let (mut sizer, usual) = (settled(0, 100), Sample::of(3000, 3000, TARGET, Instant::now()));
        sizer.record(&Sample { largest_row: 8 << 20, ..usual });
        sizer.record(&usual);
        assert_eq!(sizer.workers(), 1);
        (0..10).for_each(|_| sizer.record(&usual));
        assert_eq!(sizer.workers(), 2);
    }

    #[test]
    fn a_slow_link_gets_more_workers_and_not_tiny_batches() {
        let distant = settled(600, 100);
        assert!(distant.roots() > 2900);
        assert!(distant.workers() > settled(0, 100).workers());
    }
}
