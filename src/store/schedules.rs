//! How far each schedule has been followed, and what came of its last firing.

use super::{Moment, RunId, Store};
use crate::mysql;

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Firing {
    pub fired_at: Moment,
    /// A clause: "queued a run", "skipped, since …".
    pub outcome: String,
    pub run_id: Option<RunId>,
}

impl Store {
    /// The time up to which the schedule's firings have been dealt with. For a new schedule that is `now`.
    pub async fn schedule_position(&self, id: &str, job: &str, now: Moment) -> mysql::Result<Moment> {
        let insert = sqlx::query(
            "INSERT INTO rowferry_schedule (id, job_name, handled_until) VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE id = id",
        );
        insert.bind(id).bind(job).bind(now).execute(&self.pool).await?;
        let select = sqlx::query_scalar("SELECT handled_until FROM rowferry_schedule WHERE id = ?");
        Ok(select.bind(id).fetch_one(&self.pool).await?)
    }

    /// Moves the position on from `from`. False if another executor has.
    pub async fn record_firing(&self, id: &str, (from, to): (Moment, Moment), firing: &Firing) -> mysql::Result<bool> {
        let update = sqlx::query(
            "UPDATE rowferry_schedule SET handled_until = ?, fired_at = ?, outcome = LEFT(?, 8000), run_id = ? \
             WHERE id = ? AND handled_until = ?",
        );
        let update =
            update.bind(to).bind(firing.fired_at).bind(&firing.outcome).bind(firing.run_id).bind(id).bind(from);
        Ok(update.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn last_firing(&self, job: &str) -> mysql::Result<Option<Firing>> {
        let select = sqlx::query_as(
            "SELECT fired_at, outcome, run_id FROM rowferry_schedule WHERE job_name = ? AND fired_at IS NOT NULL \
             ORDER BY fired_at DESC LIMIT 1",
        );
        Ok(select.bind(job).fetch_optional(&self.pool).await?)
    }
}
