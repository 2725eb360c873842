//! A run's own row, from its start to its end. The run writes it on the connection that holds the job's lock,
//! so a run that has lost the lock cannot.

use sqlx::Connection as _;

use super::{EventKind, Json, Pace, Progress, Run, RunId, RunState, Store, Wanted, event};
use crate::config::Job;
use crate::mysql::{self, Connection};

/// How a run ended.
#[derive(Debug, Clone)]
pub struct Ending {
    pub state: RunState,
    pub reason: Option<String>,
    pub exit_code: u8,
    /// It did not choose to end, so an executor may resume it.
    pub interrupted: bool,
}

impl Run {
    /// Takes the run from the queue, or says that it is no longer there. The caller has just won the job's lock, so
    /// any other run of the job that claims to be at work is dead. Gives the ids of those.
    pub async fn start(
        &self,
        connection: &mut Connection,
        job: &Job,
        token: &str,
    ) -> mysql::Result<Option<Vec<RunId>>> {
        let mut transaction = connection.begin().await?;
        let claim = sqlx::query(
            "UPDATE rowferry_run SET state = 'running', reason = NULL, host = ?, pid = ?, token = ?, started_at = NOW(3), \
             heartbeat_at = NOW(3) WHERE id = ? AND state = 'queued'",
        );
        let claim = claim.bind(whoami::fallible::hostname().ok()).bind(std::process::id()).bind(token).bind(self.id);
        if claim.execute(&mut *transaction).await?.rows_affected() == 0 {
            transaction.rollback().await?;
            return Ok(None);
        }
        let dead = sqlx::query_scalar(
            "SELECT id FROM rowferry_run WHERE job_id = ? AND id <> ? \
             AND (state IN ('running', 'paused') OR state = 'queued' AND origin = 'terminal')",
        );
        let dead: Vec<RunId> = dead.bind(self.job_id).bind(self.id).fetch_all(&mut *transaction).await?;
        for &id in &dead {
            let reason = format!("Its process ended without notice. Run {} took over.", self.id);
            let end = "UPDATE rowferry_run SET state = 'stopped', interrupted = TRUE, reason = ?, \
                ended_at = IFNULL(heartbeat_at, NOW(3)) WHERE id = ?";
            sqlx::query(end).bind(&reason).bind(id).execute(&mut *transaction).await?;
            event::add(&mut transaction, self.job_id, id, EventKind::Interrupted, &reason).await?;
        }
        let running = "UPDATE archiver_job SET root_table = ?, job_type = ?, job_status = 1, last_heartbeat_at = NOW() WHERE id = ?";
        sqlx::query(running).bind(&job.root_table).bind(self.mode).bind(self.job_id).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(Some(dead))
    }

    /// Whether the tracking tables still have it, as they do unless they were loaded from an older dump.
    pub async fn is_recorded(&self, connection: &mut Connection) -> mysql::Result<bool> {
        let select = sqlx::query("SELECT 1 FROM rowferry_run WHERE id = ? AND created_at = ?");
        Ok(select.bind(self.id).bind(self.created_at).fetch_optional(connection).await?.is_some())
    }

    /// What is asked of the run. `None` once someone else has ended it.
    pub async fn orders(&self, connection: &mut Connection) -> mysql::Result<Option<(Wanted, Pace)>> {
        let sql = "SELECT wanted, IFNULL(pace, '{}') FROM rowferry_run WHERE id = ? AND state IN ('running', 'paused')";
        let orders: Option<(Wanted, Json<Pace>)> = sqlx::query_as(sql).bind(self.id).fetch_optional(connection).await?;
        Ok(orders.map(|(wanted, pace)| (wanted, pace.0)))
    }

    pub async fn heartbeat(
        &self,
        connection: &mut Connection,
        state: RunState,
        reason: Option<&str>,
    ) -> mysql::Result<()> {
        let beat = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = ?, r.reason = LEFT(?, 8000), \
             r.heartbeat_at = NOW(3), j.job_status = ?, j.last_heartbeat_at = NOW() \
             WHERE r.id = ? AND r.state IN ('running', 'paused')",
        );
        beat.bind(state).bind(reason).bind(job_status(state)).bind(self.id).execute(connection).await?;
        Ok(())
    }

    pub async fn note(&self, connection: &mut Connection, kind: EventKind, message: &str) -> mysql::Result<()> {
        event::add(connection, self.job_id, self.id, kind, message).await
    }

    /// Without `progress`, that of its last completed batch stands.
    pub async fn end(
        &self,
        connection: &mut Connection,
        ending: &Ending,
        progress: Option<&Progress>,
    ) -> mysql::Result<()> {
        let end = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = ?, r.reason = LEFT(?, 8000), \
             r.exit_code = ?, r.interrupted = ?, r.progress = IFNULL(?, r.progress), r.ended_at = NOW(3), \
             j.job_status = ? WHERE r.id = ? AND r.state IN ('running', 'paused')",
        );
        let end = end.bind(ending.state).bind(&ending.reason).bind(ending.exit_code).bind(ending.interrupted);
        end.bind(progress.map(Json)).bind(job_status(ending.state)).bind(self.id).execute(connection).await?;
        Ok(())
    }
}

impl Store {
    /// Ends a run that could not start. One that has left the queue meanwhile stays as it is, and gives false.
    pub async fn refuse(&self, run: RunId, reason: &str, exit_code: u8) -> mysql::Result<bool> {
        let sql = "UPDATE rowferry_run SET state = 'failed', reason = LEFT(?, 8000), exit_code = ?, ended_at = NOW(3) \
            WHERE id = ? AND state = 'queued'";
        Ok(sqlx::query(sql).bind(reason).bind(exit_code).bind(run).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Ends a run that is in another process.
    pub(super) async fn end_elsewhere(&self, run: &Run, reason: &str) -> mysql::Result<()> {
        let ending =
            Ending { state: RunState::Stopped, reason: Some(reason.to_owned()), exit_code: 6, interrupted: false };
        run.end(&mut *self.connection().await?, &ending, None).await
    }
}

/// `archiver_job.job_status`
fn job_status(state: RunState) -> u8 {
    match state {
        RunState::Running => 1,
        RunState::Paused => 2,
        RunState::Failed => 3,
        RunState::Queued | RunState::Stopped | RunState::Done => 0,
    }
}
