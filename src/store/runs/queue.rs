//! The queue of runs, which any number of executors share.

use sqlx::AssertSqlSafe;

use super::{EventKind, Run, RunOptions};
use crate::config::{Mode, WebhookEvent};
use crate::exit_code::ExitCode;
use crate::mysql::{self, Connection};
use crate::store::binding::{Record, bind};
use crate::store::pool::store_part;
use crate::store::{JobId, JobOnSource, Json, Origin, PlanId, RunId};

/// How long a queued run is reserved for the executor that last tried to start it.
pub const LEASE_SECONDS: i64 = 4;

#[derive(Debug, Clone, PartialEq)]
pub struct RunRequest {
    pub mode: Mode,
    pub origin: Origin,
    pub requested_by: String,
    pub options: RunOptions,
    pub plan_id: Option<PlanId>,
    /// A request that repeats a key returns the run that the first one created. A key has at most 64 characters.
    pub request_key: Option<String>,
}

store_part! {
    /// The queue of runs.
    Queue, queue
}

impl Queue<'_> {
    /// Records a run as queued. Only `plan::gate` may call this, after it has decided that the run needs no plan.
    pub async fn add(self, subject: JobOnSource<'_>, job_id: JobId, request: &RunRequest) -> mysql::Result<RunId> {
        self.store.transaction(async |connection| enqueue(connection, subject, job_id, request).await).await
    }

    /// Marks a run that could not start as failed. Returns false and changes nothing if it has left the queue
    /// meanwhile.
    pub async fn refuse(self, run: RunId, reason: &str, exit_code: ExitCode) -> mysql::Result<bool> {
        let sql = "UPDATE rowferry_run SET state = 'failed', reason = LEFT(?, 8000), exit_code = ?, ended_at = NOW(3) \
            WHERE id = ? AND state = 'queued'";
        Ok(self.store.execute(sqlx::query(sql).bind(reason).bind(exit_code).bind(run)).await?.rows_affected() > 0)
    }

    /// Claims the next attempt to start a queued run. The job's lock is what prevents two executors from running it.
    /// The lease only spaces the attempts out, and keeps every executor from running its checks on the source.
    pub async fn lease(self, id: RunId) -> mysql::Result<bool> {
        let update = sqlx::query(
            "UPDATE rowferry_run SET heartbeat_at = NOW(3) WHERE id = ? AND state = 'queued' \
             AND (heartbeat_at IS NULL OR heartbeat_at <= NOW(3) - INTERVAL ? SECOND)",
        );
        Ok(self.store.execute(update.bind(id).bind(LEASE_SECONDS)).await?.rows_affected() > 0)
    }

    /// Records why a run is still in the queue.
    pub async fn set_wait_reason(self, id: RunId, reason: &str) -> mysql::Result<()> {
        let update = sqlx::query("UPDATE rowferry_run SET reason = LEFT(?, 8000) WHERE id = ? AND state = 'queued'");
        self.store.execute(update.bind(reason).bind(id)).await?;
        Ok(())
    }

    /// Marks a run whose process is dead as interrupted, unless it has written a heartbeat since `run` was read.
    pub async fn mark_interrupted(self, run: &Run) -> mysql::Result<bool> {
        let reason = "The run's process exited unexpectedly.";
        let update = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = 'stopped', \
             r.interrupted = TRUE, r.reason = ?, r.ended_at = r.heartbeat_at, j.job_status = 0 \
             WHERE r.id = ? AND r.state IN ('running', 'paused') AND r.heartbeat_at <= NOW(3) - INTERVAL ? MICROSECOND",
        );
        let update = update.bind(reason).bind(run.id).bind(run.heartbeat_age_ms.unwrap_or(0) * 1000);
        let was_marked = self.store.execute(update).await?.rows_affected() > 0;
        if was_marked {
            self.store.events().add(run.job_id, run.id, EventKind::Interrupted, reason).await?;
        }
        Ok(was_marked)
    }

    /// Marks a run whose thread panicked as failed. It is not resumed, because it would only panic again.
    pub async fn fail_crashed(self, id: RunId, reason: &str) -> mysql::Result<()> {
        let update = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = 'failed', r.reason = ?, \
             r.exit_code = ?, r.ended_at = NOW(3), j.job_status = 3 WHERE r.id = ? AND r.state IN ('queued', 'running', 'paused')",
        );
        self.store.execute(update.bind(reason).bind(ExitCode::Failure).bind(id)).await?;
        Ok(())
    }

    /// Returns the interrupted runs that were not asked to stop, and that no later run has resumed or superseded. Runs
    /// from a terminal are left for their users to resume.
    pub async fn resumable(self) -> mysql::Result<Vec<Run>> {
        let sql = format!(
            "{} WHERE r.state = 'stopped' AND r.interrupted AND r.wanted <> 'stop' AND r.origin <> 'terminal' \
             AND NOT EXISTS (SELECT 1 FROM rowferry_run later \
             LEFT JOIN rowferry_binding lb ON lb.kind = 'run' AND lb.record_id = later.id \
             LEFT JOIN rowferry_source ls ON ls.server_id = lb.server_id \
             WHERE later.job_id = r.job_id AND later.id > r.id AND IFNULL(ls.source_id = bound_source.source_id, TRUE) \
             AND (later.started_at IS NOT NULL OR later.request_key = CONCAT('resume:', r.id)))",
            Run::SELECT
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.store.pool).await?)
    }

    /// Queues a run that resumes an interrupted one, with the same speed limits, and paused if that one was. Returns
    /// `None` if another executor has already done so.
    pub async fn queue_resumption(self, run: &Run) -> mysql::Result<Option<RunId>> {
        let queue = async |connection: &mut Connection| {
            let insert = sqlx::query(
                "INSERT INTO rowferry_run \
                 (job_id, plan_id, mode, state, origin, requested_by, request_key, job_fingerprint, options, wanted, pace) \
                 VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?)",
            );
            let insert =
                insert.bind(run.job_id).bind(run.plan_id).bind(run.mode).bind(run.origin).bind(&run.requested_by);
            let insert = insert.bind(format!("resume:{}", run.id)).bind(&run.job_fingerprint).bind(Json(&*run.options));
            let inserted = insert.bind(run.wanted).bind(Json(&*run.pace)).execute(&mut *connection).await;
            let Some(id) = new_id(inserted.map_err(Into::into))? else { return Ok(None) };
            let bind = sqlx::query(
                "INSERT INTO rowferry_binding SELECT kind, ?, server_id, archive_schema, verification \
                 FROM rowferry_binding WHERE kind = 'run' AND record_id = ?",
            );
            bind.bind(id).bind(run.id).execute(connection).await?;
            Ok(Some(RunId(id)))
        };
        let Some(id) = self.store.transaction(queue).await? else { return Ok(None) };
        let reason = format!("The run was interrupted. Run {id} resumes its work.");
        self.store
            .execute(sqlx::query("UPDATE rowferry_run SET reason = ? WHERE id = ?").bind(reason).bind(run.id))
            .await?;
        Ok(Some(id))
    }

    /// Returns true only for the first executor that calls it, which then sends the notification.
    pub async fn claim_notice(self, occasion: WebhookEvent, subject_id: i64) -> mysql::Result<bool> {
        let insert = sqlx::query("INSERT INTO rowferry_notice (occasion, subject_id) VALUES (?, ?)");
        Ok(new_id(self.store.execute(insert.bind(occasion.to_string()).bind(subject_id)).await)?.is_some())
    }
}

/// Inserts a queued run, within the caller's transaction. A repeated request key returns the id of the earlier run.
pub(in crate::store) async fn enqueue(
    connection: &mut Connection,
    subject: JobOnSource<'_>,
    job_id: JobId,
    request: &RunRequest,
) -> mysql::Result<RunId> {
    let insert = sqlx::query(
        "INSERT INTO rowferry_run \
         (job_id, plan_id, mode, state, origin, requested_by, request_key, job_fingerprint, options) \
         VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
    );
    let insert = insert.bind(job_id).bind(request.plan_id).bind(request.mode).bind(request.origin);
    let insert = insert.bind(&request.requested_by).bind(&request.request_key).bind(subject.job.fingerprint());
    let id = RunId(insert.bind(Json(&request.options)).execute(&mut *connection).await?.last_insert_id().cast_signed());
    bind(connection, Record::Run(id), subject).await.map(|()| id)
}

/// Returns the id of the inserted row, or `None` if a row with the same unique key already exists.
fn new_id(inserted: mysql::Result<sqlx::mysql::MySqlQueryResult>) -> mysql::Result<Option<i64>> {
    match inserted {
        Err(error) if error.class == mysql::ErrorClass::Duplicate => Ok(None),
        other => Ok(Some(other?.last_insert_id().cast_signed())),
    }
}
