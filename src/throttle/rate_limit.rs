//! Enforces `max_rows_per_second`: after each batch, the run waits until its average rate is back within the limit.

use std::time::{Duration, Instant};

use super::Sample;

/// The assumed number of rows per root row, until the first batch has been measured.
const ASSUMED_FAMILY_ROWS: f64 = 10.0;

#[derive(Default)]
pub struct RateLimiter {
    /// How many rows the run was ahead of the limit, and when. It is kept as rows and not as time, so that a new limit
    /// applies at once.
    excess_rows: Option<(f64, Instant)>,
    family_rows: Option<f64>,
    /// The rows per second of one worker in its last batch.
    speed: Option<f64>,
}

impl RateLimiter {
    pub fn record(&mut self, sample: &Sample, limit: Option<u64>) {
        let (rows, seconds) = (sample.rows as f64, sample.locked.as_secs_f64().max(0.001));
        if sample.rows > 0 {
            (self.family_rows, self.speed) = (Some(rows / sample.roots.max(1) as f64), Some(rows / seconds));
        }
        self.excess_rows = limit.map(|limit| {
            // The batch's own duration counts towards the wait. Earlier idle time does not, or a pause would be
            // followed by a burst.
            let allowed_during_batch = limit as f64 * seconds;
            (
                self.excess_rows_at(sample.ended, limit).unwrap_or(f64::MIN).max(-allowed_during_batch) + rows,
                sample.ended,
            )
        });
    }

    pub fn wait(&self, limit: u64, now: Instant) -> Option<Duration> {
        Duration::try_from_secs_f64(self.excess_rows_at(now, limit)? / limit as f64).ok()
    }

    /// The number of root rows that make about half a second of work at the limit, which keeps the rate even.
    pub fn max_roots(&self, limit: u64) -> usize {
        (limit as f64 / 2.0 / self.family_rows.unwrap_or(ASSUMED_FAMILY_ROWS)).max(1.0) as usize
    }

    /// The number of workers that it takes to reach the limit.
    pub fn workers_needed(&self, limit: u64) -> usize {
        self.speed.map_or(1.0, |speed| (limit as f64 / speed).ceil().max(1.0)) as usize
    }

    fn excess_rows_at(&self, time: Instant, limit: u64) -> Option<f64> {
        self.excess_rows.map(|(rows, at)| rows - limit as f64 * time.saturating_duration_since(at).as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_keeps_to_the_limit_and_saves_nothing_up_during_a_pause() {
        let (mut rate, mut now, locked) = (RateLimiter::default(), Instant::now(), Duration::from_millis(100));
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
        assert_eq!((rate.max_roots(1000), rate.workers_needed(1000), rate.workers_needed(12_000)), (5, 1, 3));
    }
}
