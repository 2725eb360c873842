//! Chooses the batch size and the number of workers, so that each batch holds its locks for only a fraction of a
//! second.

use std::time::Duration;

use super::Sample;
use super::extra_workers::ExtraWorkers;

const TARGET_TIME: Duration = Duration::from_millis(300);
const TARGET_ROWS: f64 = 20_000.0;
const TARGET_BYTES: f64 = 16.0 * 1024.0 * 1024.0;
const INITIAL_ROOTS: f64 = 200.0;
const MAX_ROOTS: f64 = 10_000.0;
/// Two workers keep both servers busy: one works on the source while the other works on the destination.
const BASE_WORKERS: f64 = 2.0;
/// A batch is at most this many times the size of one that was timed, because the next root rows may have more related
/// rows than the last ones.
const MAX_GROWTH: f64 = 8.0;
/// The limit on the total size of one row from each worker. A worker keeps about four copies of the row that it is
/// writing in memory.
const MAX_CONCURRENT_ROW_BYTES: usize = 10 << 20;

pub struct BatchSizer {
    roots: f64,
    /// The fraction of a batch's time in which it keeps a server busy.
    busy_fraction: f64,
    /// `None` until the first batch has shown how large the rows are.
    largest_row: Option<usize>,
    extra_workers: ExtraWorkers,
}

impl Default for BatchSizer {
    fn default() -> Self {
        Self { roots: INITIAL_ROOTS, busy_fraction: 1.0, largest_row: None, extra_workers: ExtraWorkers::default() }
    }
}

impl BatchSizer {
    pub fn roots(&self) -> usize {
        self.roots as usize
    }

    /// A slow network gets more workers, because each batch spends more of its time waiting. The number grows faster
    /// than in proportion, because the workers often wait at the same time.
    pub fn workers(&self) -> usize {
        let memory_limit = self.largest_row.map_or(1, |bytes| MAX_CONCURRENT_ROW_BYTES / bytes.max(1));
        ((BASE_WORKERS / self.busy_fraction.max(0.6).powi(3)) as usize + self.extra_workers.extra)
            .min(memory_limit)
            .max(1)
    }

    pub fn record(&mut self, sample: &Sample) {
        if sample.rows == 0 {
            return;
        }
        let work = sample.locked.saturating_sub(sample.overhead).as_secs_f64().max(0.001);
        // A smaller batch has the same overhead, so the time allowed for its work is at least as long as the overhead,
        // up to the target time.
        let allowed = TARGET_TIME.saturating_sub(sample.overhead).max(sample.overhead.min(TARGET_TIME)).as_secs_f64();
        let scale =
            (allowed / work).min(TARGET_ROWS / sample.rows as f64).min(TARGET_BYTES / sample.bytes.max(1) as f64);
        let ideal = sample.roots as f64 * scale;
        let (busy_fraction, is_first) =
            (allowed / (allowed + sample.overhead.as_secs_f64()), self.largest_row.is_none());
        self.busy_fraction = if is_first { busy_fraction } else { (self.busy_fraction + busy_fraction) / 2.0 };
        // The remembered size decays with each batch, so that one very large row does not slow the rest of the run.
        self.largest_row = Some(sample.largest_row.max(self.largest_row.unwrap_or(0) / 10 * 9));
        let workers_before = self.workers();
        self.extra_workers.record(sample);
        let next = match ideal {
            // The first batch had the servers to itself, while the next ones share them.
            _ if is_first => ideal / self.workers() as f64,
            _ if ideal < self.roots / 2.0 => ideal,
            _ if ideal < self.roots => (self.roots + ideal) / 2.0,
            // Grow in steps, because every batch in progress will report the same result before a larger one has been
            // timed.
            _ => self.roots + (ideal - self.roots) / workers_before.max(2) as f64,
        };
        // An added worker may only take server time from the others, so shrink the batches to match.
        let next = next * workers_before as f64 / self.workers().max(workers_before) as f64;
        self.roots = next.min(self.roots.max(sample.roots as f64 * MAX_GROWTH)).clamp(1.0, MAX_ROOTS);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    /// The sizer after sixty batches on servers that take `overhead_ms` per batch and `root_micros` per root row.
    fn converged(overhead_ms: u64, root_micros: u64) -> BatchSizer {
        let (mut sizer, overhead) = (BatchSizer::default(), Duration::from_millis(overhead_ms));
        for _ in 0..60 {
            let roots = sizer.roots();
            let (rows, locked) = (roots as u64, overhead + Duration::from_micros(root_micros * roots as u64));
            sizer.record(&Sample { overhead, ..Sample::of(roots, rows, locked, Instant::now()) });
        }
        sizer
    }

    #[test]
    fn the_batch_size_converges_on_the_target_time() {
        assert!((2990..=3000).contains(&converged(0, 100).roots()));
        assert!((1..=2).contains(&converged(0, 100_000).roots()));
    }

    #[test]
    fn timing_only_small_batches_does_not_lead_to_a_large_one() {
        let mut sizer = BatchSizer::default();
        for _ in 0..10 {
            sizer.record(&Sample::of(200, 200, Duration::from_millis(2), Instant::now()));
        }
        assert_eq!(sizer.roots(), 1600);
    }

    #[test]
    fn there_is_one_worker_at_first_and_while_rows_are_huge() {
        assert_eq!(BatchSizer::default().workers(), 1);
        let (mut sizer, usual) = (converged(0, 100), Sample::of(3000, 3000, TARGET_TIME, Instant::now()));
        sizer.record(&Sample { largest_row: 8 << 20, ..usual });
        sizer.record(&usual);
        assert_eq!(sizer.workers(), 1);
        (0..10).for_each(|_| sizer.record(&usual));
        assert_eq!(sizer.workers(), 2);
    }

    #[test]
    fn a_slow_link_gets_more_workers_and_not_tiny_batches() {
        let distant = converged(600, 100);
        assert!(distant.roots() > 2900);
        assert!(distant.workers() > converged(0, 100).workers());
    }
}
