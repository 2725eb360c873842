//! Computes a run's throughput over time from the completion times of its batches.

use jiff::SignedDuration;

use super::Run;
use super::reading::Runs;
use crate::mysql;
use crate::store::UtcTime;

/// This limits the cost for a very long run, whose chart then shows only its latest batches.
const MAX_BATCHES: usize = 20_000;
const MAX_STEPS: i64 = 60;
const STEP_MILLIS: [i64; 12] =
    [500, 1_000, 2_000, 5_000, 10_000, 15_000, 30_000, 60_000, 120_000, 300_000, 600_000, 1_800_000];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Throughput {
    pub start: UtcTime,
    pub step: SignedDuration,
    /// The rows per second in each step.
    pub rates: Vec<u64>,
}

impl Runs<'_> {
    /// Returns the run's throughput, or `None` until it has completed a batch.
    pub async fn throughput(self, run: &Run) -> mysql::Result<Option<Throughput>> {
        let Some(started_at) = run.started_at.filter(|_| run.progress.batches > 0) else { return Ok(None) };
        let mut start = started_at;
        if run.progress.batches > MAX_BATCHES as u64 {
            let oldest = sqlx::query_scalar(
                "SELECT completed_at FROM rowferry_batch FORCE INDEX (by_completion) \
                 WHERE run_id = ? AND completed_at IS NOT NULL ORDER BY completed_at DESC LIMIT 1 OFFSET ?",
            );
            start =
                oldest.bind(run.id).bind(MAX_BATCHES as u64).fetch_optional(&self.store.pool).await?.unwrap_or(start);
        }
        // The end is read from the tracking server's clock, like every other time here.
        let end = sqlx::query_scalar("SELECT COALESCE(ended_at, heartbeat_at, NOW(3)) FROM rowferry_run WHERE id = ?");
        let end: UtcTime = end.bind(run.id).fetch_one(&self.store.pool).await?;
        let span = (end.0.as_millisecond() - start.0.as_millisecond()).max(1);
        let step = STEP_MILLIS.into_iter().find(|step| span <= step * MAX_STEPS).unwrap_or(span / MAX_STEPS + 1);

        let sums = sqlx::query_as(
            "SELECT TIMESTAMPDIFF(MICROSECOND, ?, MAX(completed_at)) DIV 1000 AS millis, CAST(SUM(row_count) AS SIGNED) \
             FROM rowferry_batch FORCE INDEX (by_completion) WHERE run_id = ? AND completed_at >= ? \
             GROUP BY TIMESTAMPDIFF(MICROSECOND, ?, completed_at) DIV ? ORDER BY millis",
        );
        let sums = sums.bind(start).bind(run.id).bind(start).bind(start).bind(step * 1000);
        let sums: Vec<(i64, i64)> = sums.fetch_all(&self.store.pool).await?;
        let Some(&(latest, _)) = sums.last() else { return Ok(None) };
        let usual_gap = 2 * span / run.progress.batches.min(MAX_BATCHES as u64).cast_signed();
        // The time since the latest batch is left out, as it would look like a slowdown, unless it is unusually long.
        let until = if span - latest > usual_gap.max(step) { span } else { latest.max(1) };
        Ok(Some(Throughput {
            start,
            step: SignedDuration::from_millis(step),
            rates: rates(&sums, step, usual_gap, until),
        }))
    }
}

/// Computes the rate in each step. `sums` has the time of the last completion in each step, and that step's rows. The
/// rows are spread over the time since the previous completion, or a steady run would show a gap in every step in which
/// no batch happens to end. A gap that is longer than `usual_gap` is still shown.
fn rates(sums: &[(i64, i64)], step: i64, usual_gap: i64, until: i64) -> Vec<u64> {
    let mut intervals = Vec::new();
    for (index, &(end, rows)) in sums.iter().enumerate() {
        let before = index.checked_sub(1).map_or(0, |before| sums[before].0);
        intervals.push((before.max(end / step * step - usual_gap), end.max(1), rows));
    }
    let rate = |from: i64| {
        let to = until.min(from + step);
        let share = |&(start, end, rows): &(i64, i64, i64)| {
            rows as f64 * (end.min(to) - start.max(from)).max(0) as f64 / (end - start).max(1) as f64
        };
        (1000.0 * intervals.iter().map(share).sum::<f64>() / (to - from) as f64).round() as u64
    };
    (0..until).step_by(step as usize).map(rate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_run_is_level_whatever_the_step_and_a_pause_is_a_gap() {
        let steady: Vec<_> = (1..=4).map(|batch| (batch * 700, 70)).collect();
        assert_eq!(rates(&steady, 500, 1400, 2800), [100; 6]);
        assert_eq!(rates(&[(500, 50), (1000, 50), (4000, 50)], 500, 500, 4000), [100, 100, 0, 0, 0, 0, 0, 100]);
    }
}
