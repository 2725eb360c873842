//! Detects that the source is overloaded, and decides how much the run should slow down. It never stops a run, because
//! a source that is always busy is the one that most needs archiving.

use std::time::{Duration, Instant};

use super::Sample;
use super::source_load::Load;

const MAX_THREADS_RUNNING: u64 = 25;
const MAX_HISTORY_LENGTH: u64 = 100_000;
/// A batch is slow if each row takes more than this many times as long as usual. The run's own workers can cause a
/// factor of up to three.
const MAX_SLOWDOWN: f64 = 5.0;
/// It takes this many slow batches in a row, because a single one may be due to an InnoDB checkpoint or to unusual
/// rows.
const SLOW_BATCHES: u32 = 3;
/// A batch that is quicker than this never counts as slow, however long each of its rows took.
const MIN_SLOW_BATCH_TIME: Duration = Duration::from_millis(100);
const MAX_LEVEL: u32 = 4;
/// After this many normal readings, the run speeds up by one level.
const READINGS_TO_RECOVER: u32 = 3;

#[derive(Default)]
pub struct Backoff {
    level: u32,
    /// What was over its limit at the last high reading, with its value and the limit.
    reason: String,
    normal_readings: u32,
    history: Option<u64>,
    /// The usual seconds of work per row.
    usual_cost: Option<f64>,
    slow_batches: u32,
    /// When the last slow batch ended.
    last_slow_batch_end: Option<Instant>,
    slowdown: f64,
}

impl Backoff {
    /// The length of the pause after a batch as a multiple of the batch's duration, and the reason. `None` at full
    /// speed.
    pub fn current(&self) -> Option<(u32, &str)> {
        (self.level > 0).then(|| (1 << (self.level - 1), self.reason.as_str()))
    }

    /// `check_threads` is false if `max_threads_running` is set, because the user's limit then replaces the built-in
    /// one.
    pub fn observe(&mut self, load: Load, check_threads: bool) {
        let is_growing = self.history.replace(load.history).is_some_and(|before| load.history > before);
        let reason = if check_threads && load.threads > MAX_THREADS_RUNNING {
            format!("{} threads running on the source, limit {MAX_THREADS_RUNNING}", load.threads)
        } else if load.history > MAX_HISTORY_LENGTH && is_growing {
            format!(
                "the source's InnoDB history list length is {} and growing, limit {MAX_HISTORY_LENGTH}",
                load.history
            )
        } else if self.slow_batches >= SLOW_BATCHES {
            format!("rows take {:.0} times as long as usual, limit {MAX_SLOWDOWN}", self.slowdown)
        } else {
            self.normal_readings = (self.normal_readings + 1) % READINGS_TO_RECOVER;
            self.level = self.level.saturating_sub(u32::from(self.normal_readings == 0));
            return;
        };
        (self.level, self.reason, self.normal_readings) = ((self.level + 1).min(MAX_LEVEL), reason, 0);
    }

    pub fn record(&mut self, sample: &Sample) {
        if sample.rows == 0 {
            return;
        }
        let work = sample.locked.saturating_sub(sample.overhead).max(Duration::from_millis(1));
        let cost = work.as_secs_f64() / sample.weight();
        let usual = self.usual_cost.get_or_insert(cost);
        self.slowdown = cost / *usual;
        let is_slow = self.slowdown > MAX_SLOWDOWN && work > MIN_SLOW_BATCH_TIME;
        if !is_slow {
            self.slow_batches = 0;
        } else if self.last_slow_batch_end.is_none_or(|until| until + sample.locked <= sample.ended) {
            // Batches that overlapped in time were delayed by the same stall, so they count as one.
            (self.slow_batches, self.last_slow_batch_end) = (self.slow_batches + 1, Some(sample.ended));
        }
        // A lasting slowdown gradually becomes the usual cost: these rows may simply be on disk, while the first ones
        // were in memory.
        *usual *= self.slowdown.powf(if self.slowdown < 1.0 { 0.2 } else { 0.02 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause factor after each of these batches of 1,000 rows.
    fn pause_factors(backoff: &mut Backoff, batches: usize, millis: u64, load: impl Fn(u64) -> Load) -> Vec<u32> {
        let (locked, start) = (
            Duration::from_millis(millis),
            backoff.last_slow_batch_end.unwrap_or_else(Instant::now) + Duration::from_secs(60),
        );
        let factor = |n: u64| {
            let ended = start + locked * n as u32;
            backoff.record(&Sample::of(1, 1000, locked, ended));
            backoff.observe(load(n), true);
            backoff.current().map_or(0, |(factor, _)| factor)
        };
        (0..batches as u64).map(factor).collect()
    }

    fn idle(_: u64) -> Load {
        Load::default()
    }

    #[test]
    fn a_run_slows_down_quickly_and_recovers_slowly() {
        let mut backoff = Backoff::default();
        assert_eq!(pause_factors(&mut backoff, 5, 50, |_| Load { threads: 40, history: 0 }), [1, 2, 4, 8, 8]);
        assert_eq!(pause_factors(&mut backoff, 12, 50, idle), [8, 8, 4, 4, 4, 2, 2, 2, 1, 1, 1, 0]);
    }

    #[test]
    fn a_long_undo_history_counts_only_while_it_grows() {
        assert_eq!(
            pause_factors(&mut Backoff::default(), 3, 50, |n| Load { threads: 0, history: 200_000 + n }),
            [0, 1, 2]
        );
        assert_eq!(
            pause_factors(&mut Backoff::default(), 3, 50, |n| Load { threads: 0, history: 200_000 - n }),
            [0, 0, 0]
        );
    }

    #[test]
    fn slow_statements_count_once_they_last_and_until_they_are_usual() {
        let mut backoff = Backoff::default();
        pause_factors(&mut backoff, 10, 50, idle);
        assert_eq!(pause_factors(&mut backoff, 10, 150, idle), [0; 10]);
        let slow = pause_factors(&mut backoff, 100, 1000, idle);
        assert_eq!((&slow[..4], slow[99]), (&[0, 0, 1, 2][..], 0));
    }

    #[test]
    fn one_stall_that_delays_all_workers_causes_no_backoff() {
        let mut backoff = Backoff::default();
        pause_factors(&mut backoff, 10, 50, idle);
        let (locked, ended) = (Duration::from_secs(2), Instant::now());
        for _ in 0..6 {
            backoff.record(&Sample::of(1, 1000, locked, ended));
        }
        backoff.observe(Load::default(), true);
        assert_eq!(backoff.current(), None);
    }
}
