//! Sizes batches so that each holds its locks for a fraction of a second.

use std::time::Duration;

use super::Sample;

const TARGET: Duration = Duration::from_millis(280);
const TARGET_ROWS: f64 = 20_000.0;
const TARGET_BYTES: f64 = 16.0 * 1024.0 * 1024.0;
const FIRST_ROOTS: f64 = 200.0;
const MOST_ROOTS: f64 = 10_000.0;
/// Enough that each server has work while another batch waits for the other server or for a commit.
const BUSY_WORKERS: f64 = 3.0;

pub struct Sizer {
    roots: f64,
    /// The share of a batch's time in which it keeps a server busy.
    working: f64,
}

impl Default for Sizer {
    fn default() -> Self {
        Self { roots: FIRST_ROOTS, working: 1.0 }
    }
}

impl Sizer {
    pub fn roots(&self) -> usize {
        self.roots as usize
    }

    /// Distant servers get more batches at a time, since each spends more of its time on the wire.
    pub fn workers(&self) -> usize {
        (BUSY_WORKERS / self.working.max(0.25)) as usize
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
        // Down at once if it is far out, and up in steps: the next families may be larger than the last.
        let next = if ideal < self.roots / 2.0 { ideal } else { ((self.roots + ideal) / 2.0).min(self.roots * 4.0) };
        self.roots = next.clamp(1.0, MOST_ROOTS);
        let working = allowed / (allowed + sample.overhead.as_secs_f64());
        self.working = (self.working + working) / 2.0;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    /// The sizer after twenty batches on servers that take `overhead_ms` a batch and `root_micros` a root.
    fn settled(overhead_ms: u64, root_micros: u64) -> Sizer {
        let (mut sizer, overhead) = (Sizer::default(), Duration::from_millis(overhead_ms));
        for _ in 0..20 {
            let roots = sizer.roots();
            let (rows, locked) = (roots as u64, overhead + Duration::from_micros(root_micros * roots as u64));
            sizer.record(&Sample {
                roots,
                rows,
                bytes: rows,
                delete_statements: 1,
                locked,
                overhead,
                ended: Instant::now(),
            });
        }
        sizer
    }

    #[test]
    fn a_batch_settles_at_the_target_time() {
        assert!((2790..=2800).contains(&settled(0, 100).roots()));
        assert!((1..=2).contains(&settled(0, 100_000).roots()));
    }

    #[test]
    fn a_slow_link_gets_more_workers_and_not_tiny_batches() {
        let distant = settled(600, 100);
        assert!(distant.roots() > 2700);
        assert!(distant.workers() > settled(0, 100).workers());
    }
}
