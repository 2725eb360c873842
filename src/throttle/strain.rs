//! Notices that the source is strained, and says how far a run should ease off. It never stops a run: a source that is
//! always busy is the one that most needs archiving.

use std::time::{Duration, Instant};

use super::Sample;
use super::gauge::Load;

const MOST_THREADS: u64 = 25;
const MOST_HISTORY: u64 = 100_000;
/// How many times its usual time a row may take. The run's own workers account for up to three.
const MOST_SLOWDOWN: f64 = 5.0;
/// One slow batch is a checkpoint or an odd family.
const SLOW_BATCHES: u32 = 3;
/// A quicker batch shows no strain, whatever each of its rows cost.
const NOTABLE_WORK: Duration = Duration::from_millis(100);
const HIGHEST_LEVEL: u32 = 4;
/// Readings without strain before the run speeds up by one level.
const CALM_READINGS: u32 = 3;

#[derive(Default)]
pub struct Strain {
    level: u32,
    /// The signal, its reading and its limit, when the level last rose.
    reason: String,
    calm: u32,
    history: Option<u64>,
    /// Seconds of work for one row.
    usual_cost: Option<f64>,
    slow_batches: u32,
    /// When the last of them ended.
    slow_until: Option<Instant>,
    slowdown: f64,
}

impl Strain {
    /// How many times as long as a batch took the run should rest after it, and why.
    pub fn rest(&self) -> Option<(u32, &str)> {
        (self.level > 0).then(|| (1 << (self.level - 1), self.reason.as_str()))
    }

    /// With `max_threads_running`, the user has said how many threads are too many.
    pub fn observe(&mut self, load: Load, judges_threads: bool) {
        let is_growing = self.history.replace(load.history).is_some_and(|before| load.history > before);
        let reason = if judges_threads && load.threads > MOST_THREADS {
            format!("{} threads running on the source, limit {MOST_THREADS}", load.threads)
        } else if load.history > MOST_HISTORY && is_growing {
            format!("the source's undo history is {} transactions and growing, limit {MOST_HISTORY}", load.history)
        } else if self.slow_batches >= SLOW_BATCHES {
            format!("rows take {:.0} times as long as usual, limit {MOST_SLOWDOWN}", self.slowdown)
        } else {
            self.calm = (self.calm + 1) % CALM_READINGS;
            self.level = self.level.saturating_sub(u32::from(self.calm == 0));
            return;
        };
        (self.level, self.reason, self.calm) = ((self.level + 1).min(HIGHEST_LEVEL), reason, 0);
    }

    pub fn record(&mut self, sample: &Sample) {
        if sample.rows == 0 {
            return;
        }
        let work = sample.locked.saturating_sub(sample.overhead).max(Duration::from_millis(1));
        let cost = work.as_secs_f64() / sample.weight();
        let usual = self.usual_cost.get_or_insert(cost);
        self.slowdown = cost / *usual;
        let is_slow = self.slowdown > MOST_SLOWDOWN && work > NOTABLE_WORK;
        if !is_slow {
            self.slow_batches = 0;
        } else if self.slow_until.is_none_or(|until| until + sample.locked <= sample.ended) {
            // Batches that were under way together met the same stall, and count as one.
            (self.slow_batches, self.slow_until) = (self.slow_batches + 1, Some(sample.ended));
        }
        // What lasts becomes usual: older rows may simply be on disk, where the first were in memory.
        *usual *= self.slowdown.powf(if self.slowdown < 1.0 { 0.2 } else { 0.02 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rest that is asked for after each of these batches of 1,000 rows.
    fn rests(strain: &mut Strain, batches: usize, millis: u64, load: impl Fn(u64) -> Load) -> Vec<u32> {
        let (locked, start) =
            (Duration::from_millis(millis), strain.slow_until.unwrap_or_else(Instant::now) + Duration::from_secs(60));
        let rest = |n: u64| {
            let ended = start + locked * n as u32;
            strain.record(&Sample::of(1, 1000, locked, ended));
            strain.observe(load(n), true);
            strain.rest().map_or(0, |(factor, _)| factor)
        };
        (0..batches as u64).map(rest).collect()
    }

    fn idle(_: u64) -> Load {
        Load::default()
    }

    #[test]
    fn a_run_eases_off_quickly_and_comes_back_slowly() {
        let mut strain = Strain::default();
        assert_eq!(rests(&mut strain, 5, 50, |_| Load { threads: 40, history: 0 }), [1, 2, 4, 8, 8]);
        assert_eq!(rests(&mut strain, 12, 50, idle), [8, 8, 4, 4, 4, 2, 2, 2, 1, 1, 1, 0]);
    }

    #[test]
    fn a_long_undo_history_counts_only_while_it_grows() {
        assert_eq!(rests(&mut Strain::default(), 3, 50, |n| Load { threads: 0, history: 200_000 + n }), [0, 1, 2]);
        assert_eq!(rests(&mut Strain::default(), 3, 50, |n| Load { threads: 0, history: 200_000 - n }), [0, 0, 0]);
    }

    #[test]
    fn slow_statements_count_once_they_last_and_until_they_are_usual() {
        let mut strain = Strain::default();
        rests(&mut strain, 10, 50, idle);
        assert_eq!(rests(&mut strain, 10, 150, idle), [0; 10]);
        let slow = rests(&mut strain, 100, 1000, idle);
        assert_eq!((&slow[..4], slow[99]), (&[0, 0, 1, 2][..], 0));
    }

    #[test]
    fn one_stall_that_all_workers_meet_is_no_strain() {
        let mut strain = Strain::default();
        rests(&mut strain, 10, 50, idle);
        let (locked, ended) = (Duration::from_secs(2), Instant::now());
        for _ in 0..6 {
            strain.record(&Sample::of(1, 1000, locked, ended));
        }
        strain.observe(Load::default(), true);
        assert_eq!(strain.rest(), None);
    }
}
