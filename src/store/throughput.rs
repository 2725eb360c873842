//! How fast a run went, from the times at which its batches were completed.

use jiff::SignedDuration;

use super::{Moment, Run, Store};
use crate::mysql;

/// Bounds the work for a very long run, whose chart then shows the latest stretch.
const MOST_BATCHES: usize = 20_000;
const MOST_STEPS: i64 = 60;
const STEP_MILLIS: [i64; 12] =
    [500, 1_000, 2_000, 5_000, 10_000, 15_000, 30_000, 60_000, 120_000, 300_000, 600_000, 1_800_000];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Throughput {
    pub start: Moment,
    pub step: SignedDuration,
    /// Rows completed in each step.
    pub rows: Vec<u64>,
}

impl Store {
    /// `None` until the run has completed a batch.
    pub async fn throughput(&self, run: &Run) -> mysql::Result<Option<Throughput>> {
        let Some(started_at) = run.started_at.filter(|_| run.progress.batches > 0) else { return Ok(None) };
        let mut start = started_at;
        if run.progress.batches > MOST_BATCHES as u64 {
            let oldest = sqlx::query_scalar(
                "SELECT completed_at FROM rowferry_batch FORCE INDEX (by_completion) \
                 WHERE run_id = ? AND completed_at IS NOT NULL ORDER BY completed_at DESC LIMIT 1 OFFSET ?",
            );
            start = oldest.bind(run.id).bind(MOST_BATCHES as u64).fetch_optional(&self.pool).await?.unwrap_or(start);
        }
        // By the tracking server's clock, like every other time here.
        let end = sqlx::query_scalar("SELECT COALESCE(ended_at, heartbeat_at, NOW(3)) FROM rowferry_run WHERE id = ?");
        let end: Moment = end.bind(run.id).fetch_one(&self.pool).await?;
        let span = (end.0.as_millisecond() - start.0.as_millisecond()).max(1);
        let step = STEP_MILLIS.into_iter().find(|step| span <= step * MOST_STEPS).unwrap_or(span / MOST_STEPS + 1);

        let sums = sqlx::query_as::<_, (i64, i64)>(
            "SELECT CAST(TIMESTAMPDIFF(MICROSECOND, ?, completed_at) DIV ? AS SIGNED) AS step, \
             CAST(SUM(row_count) AS SIGNED) FROM rowferry_batch FORCE INDEX (by_completion) \
             WHERE run_id = ? AND completed_at >= ? GROUP BY step",
        );
        // The step under way is left out while the run goes on: it would look like a drop.
        let mut rows = vec![0; (span / step) as usize + usize::from(run.state.has_ended())];
        for (index, sum) in sums.bind(start).bind(step * 1000).bind(run.id).bind(start).fetch_all(&self.pool).await? {
            if let Some(slot) = rows.get_mut(index as usize) {
                *slot = sum.cast_unsigned();
            }
        }
        Ok(Some(Throughput { start, step: SignedDuration::from_millis(step), rows }).filter(|all| !all.rows.is_empty()))
    }
}
