//! Records up to which time each schedule has been handled, and the outcome of its last trigger.

use std::ops::Range;

use crate::mysql;
use crate::store::pool::store_part;
use crate::store::{RunId, UtcTime};

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct ScheduleTrigger {
    pub fired_at: UtcTime,
    /// What happened, as a clause for users to read, such as "queued a run" or "skipped because …".
    pub outcome: String,
    pub run_id: Option<RunId>,
}

store_part! {
    /// The state of each schedule.
    Schedules, schedules
}

impl Schedules<'_> {
    /// Returns the time up to which the schedule's due times have been handled. For a new schedule, that is `now`.
    pub async fn handled_until(self, id: &str, job: &str, now: UtcTime) -> mysql::Result<UtcTime> {
        let insert = sqlx::query(
            "INSERT INTO rowferry_schedule (id, job_name, handled_until) VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE id = id",
        );
        self.store.execute(insert.bind(id).bind(job).bind(now)).await?;
        let select = sqlx::query_scalar("SELECT handled_until FROM rowferry_schedule WHERE id = ?");
        Ok(select.bind(id).fetch_one(&self.store.pool).await?)
    }

    /// Records that the schedule has been handled for the period. Returns false if another executor has already done
    /// so.
    pub async fn record_trigger(
        self,
        id: &str,
        period: Range<UtcTime>,
        trigger: &ScheduleTrigger,
    ) -> mysql::Result<bool> {
        let update = sqlx::query(
            "UPDATE rowferry_schedule SET handled_until = ?, fired_at = ?, outcome = LEFT(?, 8000), run_id = ? \
             WHERE id = ? AND handled_until = ?",
        );
        let update = update
            .bind(period.end)
            .bind(trigger.fired_at)
            .bind(&trigger.outcome)
            .bind(trigger.run_id)
            .bind(id)
            .bind(period.start);
        Ok(self.store.execute(update).await?.rows_affected() > 0)
    }

    pub async fn last_trigger(self, job: &str) -> mysql::Result<Option<ScheduleTrigger>> {
        let select = sqlx::query_as(
            "SELECT fired_at, outcome, run_id FROM rowferry_schedule WHERE job_name = ? AND fired_at IS NOT NULL \
             ORDER BY fired_at DESC LIMIT 1",
        );
        Ok(select.bind(job).fetch_optional(&self.store.pool).await?)
    }
}
