//! The queue of runs, which any number of executors share.

use sqlx::AssertSqlSafe;

use super::{EventKind, Json, Run, RunId, Store};
use crate::config::Occasion;
use crate::mysql;

/// How long a queued run is left to the executor that looked at it last.
pub const LEASE_SECONDS: i64 = 4;

impl Store {
    /// Wins the next try at a queued run. The job's lock is what keeps two from running it: this only spares the source
    /// the checks of all the others, and spaces the tries out.
    pub async fn lease(&self, id: RunId) -> mysql::Result<bool> {
        let update = sqlx::query(
            "UPDATE rowferry_run SET heartbeat_at = NOW(3) WHERE id = ? AND state = 'queued' \
             AND (heartbeat_at IS NULL OR heartbeat_at <= NOW(3) - INTERVAL ? SECOND)",
        );
        Ok(update.bind(id).bind(LEASE_SECONDS).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Says why a run is still in the queue.
    pub async fn keep_queued(&self, id: RunId, reason: &str) -> mysql::Result<()> {
        let update = sqlx::query("UPDATE rowferry_run SET reason = LEFT(?, 8000) WHERE id = ? AND state = 'queued'");
        update.bind(reason).bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Ends a run whose process is dead, unless its heart has beaten since `run` was read.
    pub async fn bury(&self, run: &Run) -> mysql::Result<bool> {
        let reason = "Its process ended without notice.";
        let update = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = 'stopped', \
             r.interrupted = TRUE, r.reason = ?, r.ended_at = r.heartbeat_at, j.job_status = 0 \
             WHERE r.id = ? AND r.state IN ('running', 'paused') AND r.heartbeat_at <= NOW(3) - INTERVAL ? MICROSECOND",
        );
        let update = update.bind(reason).bind(run.id).bind(run.heartbeat_age_ms.unwrap_or(0) * 1000);
        let buried = update.execute(&self.pool).await?.rows_affected() > 0;
        if buried {
            self.add_event(run.job_id, run.id, EventKind::Interrupted, reason).await?;
        }
        Ok(buried)
    }

    /// Ends a run whose thread panicked. Resuming it would only do that again.
    pub async fn fail_crashed(&self, id: RunId, reason: &str) -> mysql::Result<()> {
        let update = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = 'failed', r.reason = ?, \
             r.exit_code = 1, r.ended_at = NOW(3), j.job_status = 3 WHERE r.id = ? AND r.state IN ('queued', 'running', 'paused')",
        );
        update.bind(reason).bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// The interrupted runs that nobody has stopped, resumed or overtaken. A terminal's run is its user's to resume.
    pub async fn resumable_runs(&self) -> mysql::Result<Vec<Run>> {
        let sql = format!(
            "{} WHERE r.state = 'stopped' AND r.interrupted AND r.wanted <> 'stop' AND r.origin <> 'terminal' \
             AND NOT EXISTS (SELECT 1 FROM rowferry_run later \
             LEFT JOIN rowferry_binding lb ON lb.kind = 'run' AND lb.record_id = later.id \
             LEFT JOIN rowferry_source ls ON ls.server_id = lb.server_id \
             WHERE later.job_id = r.job_id AND later.id > r.id AND IFNULL(ls.source_id = bound_source.source_id, TRUE) \
             AND (later.started_at IS NOT NULL OR later.request_key = CONCAT('resume:', r.id)))",
            Run::SELECT
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.pool).await?)
    }

    /// Queues the rest of a request that was admitted before, with its pace, and paused if it was. `None` if another
    /// executor has.
    pub async fn queue_again(&self, run: &Run) -> mysql::Result<Option<RunId>> {
        let insert = sqlx::query(
            "INSERT INTO rowferry_run \
             (job_id, plan_id, mode, state, origin, requested_by, request_key, job_fingerprint, options, wanted, pace) \
             VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert.bind(run.job_id).bind(run.plan_id).bind(run.mode).bind(run.origin).bind(&run.requested_by);
        let insert = insert.bind(format!("resume:{}", run.id)).bind(&run.job_fingerprint).bind(Json(&*run.options));
        let mut transaction = self.pool.begin().await?;
        let Some(id) = first(insert.bind(run.wanted).bind(Json(&*run.pace)).execute(&mut *transaction).await)? else {
            return Ok(None);
        };
        let bind = sqlx::query(
            "INSERT INTO rowferry_binding SELECT kind, ?, server_id, archive_schema, verification \
             FROM rowferry_binding WHERE kind = 'run' AND record_id = ?",
        );
        bind.bind(id).bind(run.id).execute(&mut *transaction).await?;
        transaction.commit().await?;
        let reason = format!("It was interrupted. Run {id} resumes its work.");
        sqlx::query("UPDATE rowferry_run SET reason = ? WHERE id = ?")
            .bind(reason)
            .bind(run.id)
            .execute(&self.pool)
            .await?;
        Ok(Some(id))
    }

    /// True for the first executor to ask, which then sends the notification.
    pub async fn claim_notice(&self, occasion: Occasion, subject_id: i64) -> mysql::Result<bool> {
        let insert = sqlx::query("INSERT INTO rowferry_notice (occasion, subject_id) VALUES (?, ?)");
        Ok(first(insert.bind(occasion.to_string()).bind(subject_id).execute(&self.pool).await)?.is_some())
    }
}

/// The new row's id, unless another was first with its key.
fn first(inserted: sqlx::Result<sqlx::mysql::MySqlQueryResult>) -> mysql::Result<Option<i64>> {
    match inserted.map_err(mysql::Error::from) {
        Err(error) if error.class == mysql::ErrorClass::Duplicate => Ok(None),
        other => Ok(Some(other?.last_insert_id().cast_signed())),
    }
}
