//! Keeps a run to `max_rows_per_second`: after each batch it waits until that batch's rows are paid for.

use std::time::{Duration, Instant};

use super::Sample;

/// A guess for the first batch.
const FIRST_FAMILY_ROWS: f64 = 10.0;

#[derive(Default)]
pub struct Rate {
    /// Rows that were moved ahead of the limit, and when that was. Kept as rows, so that a new limit applies at once.
    owed: Option<(f64, Instant)>,
    family_rows: Option<f64>,
    /// The rows per second of one worker in its last batch.
    speed: Option<f64>,
}

impl Rate {
    pub fn record(&mut self, sample: &Sample, limit: Option<u64>) {
        let (rows, seconds) = (sample.rows as f64, sample.locked.as_secs_f64().max(0.001));
        if sample.rows > 0 {
            (self.family_rows, self.speed) = (Some(rows / sample.roots.max(1) as f64), Some(rows / seconds));
        }
        self.owed = limit.map(|limit| {
            // The batch's own time pays too. Time before that is not saved up, or a pause would end in a burst.
            let paid_meanwhile = limit as f64 * seconds;
            (self.owed_at(sample.ended, limit).unwrap_or(f64::MIN).max(-paid_meanwhile) + rows, sample.ended)
        });
    }

    pub fn wait(&self, limit: u64, now: Instant) -> Option<Duration> {
        Duration::try_from_secs_f64(self.owed_at(now, limit)? / limit as f64).ok()
    }

    /// About half a second's worth, so that the rate is even.
    pub fn most_roots(&self, limit: u64) -> usize {
        (limit as f64 / 2.0 / self.family_rows.unwrap_or(FIRST_FAMILY_ROWS)).max(1.0) as usize
    }

    /// As many as it takes to reach the limit.
    pub fn most_workers(&self, limit: u64) -> usize {
        self.speed.map_or(1.0, |speed| (limit as f64 / speed).ceil().max(1.0)) as usize
    }

    fn owed_at(&self, time: Instant, limit: u64) -> Option<f64> {
        self.owed.map(|(rows, at)| rows - limit as f64 * time.saturating_duration_since(at).as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_keeps_to_the_limit_and_saves_nothing_up_during_a_pause() {
        let (mut rate, mut now, locked) = (Rate::default(), Instant::now(), Duration::from_millis(100));
        for _ in 0..2 {
            let start = now;
            for _ in 0..20 {
                now += locked;
                let sample = Sample::of(5, 500, locked, now);
                rate.record(&sample, Some(1000));
                now += rate.wait(1000, now).unwrap();
            }
            assert_eq!((now - start).as_secs_f64().round(), 10.0);
            now += Duration::from_secs(3600);
        }
        assert_eq!((rate.most_roots(1000), rate.most_workers(1000), rate.most_workers(12_000)), (5, 1, 3));
    }
}
