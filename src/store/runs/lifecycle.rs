//! Updates a run's row from its start to its end. The run writes on the connection that holds the job's lock, so a run
//! that has lost the lock cannot write.

use sqlx::Connection as _;

use super::{Delay, EventKind, Pace, Progress, RequestedState, Run, RunState, events};
use crate::config::Job;
use crate::exit_code::ExitCode;
use crate::mysql::{self, Connection};
use crate::store::{Json, RunId};

/// How a run ended.
#[derive(Debug, Clone)]
pub struct RunEnd {
    pub state: RunState,
    pub reason: Option<String>,
    pub exit_code: ExitCode,
    /// Whether the run was ended by an outside event rather than by a request or an error, so that an executor may
    /// resume it.
    pub interrupted: bool,
}

impl Run {
    /// Marks the run as running, or returns `None` if it is not queued any more. The caller has just taken the job's
    /// lock, so any other run of the job that is recorded as in progress is dead. Those runs are marked as interrupted,
    /// and their ids are returned.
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
            let reason = format!("The run's process exited unexpectedly. Run {} took over.", self.id);
            let end = "UPDATE rowferry_run SET state = 'stopped', interrupted = TRUE, reason = ?, \
                ended_at = IFNULL(heartbeat_at, NOW(3)) WHERE id = ?";
            sqlx::query(end).bind(&reason).bind(id).execute(&mut *transaction).await?;
            events::add(&mut transaction, self.job_id, id, EventKind::Interrupted, &reason).await?;
        }
        let running = "UPDATE archiver_job SET root_table = ?, job_type = ?, job_status = 1, last_heartbeat_at = NOW() WHERE id = ?";
        sqlx::query(running).bind(&job.root_table).bind(self.mode).bind(self.job_id).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(Some(dead))
    }

    /// Whether the tracking tables still contain the run. They may not if they were reloaded from an older dump.
    pub async fn is_recorded(&self, connection: &mut Connection) -> mysql::Result<bool> {
        let select = sqlx::query("SELECT 1 FROM rowferry_run WHERE id = ? AND created_at = ?");
        Ok(select.bind(self.id).bind(self.created_at).fetch_optional(connection).await?.is_some())
    }

    /// Returns the state and the speed limits that are requested of the run, or `None` if someone else has ended it.
    pub async fn requests(&self, connection: &mut Connection) -> mysql::Result<Option<(RequestedState, Pace)>> {
        let sql = "SELECT wanted, IFNULL(pace, '{}') FROM rowferry_run WHERE id = ? AND state IN ('running', 'paused')";
        let requests: Option<(RequestedState, Json<Pace>)> =
            sqlx::query_as(sql).bind(self.id).fetch_optional(connection).await?;
        Ok(requests.map(|(wanted, pace)| (wanted, pace.0)))
    }

    pub async fn heartbeat(
        &self,
        connection: &mut Connection,
        state: RunState,
        delay: Option<&Delay>,
    ) -> mysql::Result<()> {
        let update = sqlx::query(
            "UPDATE rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id SET r.state = ?, r.reason = LEFT(?, 8000), \
             r.heartbeat_at = NOW(3), j.job_status = ?, j.last_heartbeat_at = NOW() \
             WHERE r.id = ? AND r.state IN ('running', 'paused')",
        );
        update
            .bind(state)
            .bind(delay.map(Delay::to_string))
            .bind(job_status(state))
            .bind(self.id)
            .execute(connection)
            .await?;
        Ok(())
    }

    pub async fn add_event(&self, connection: &mut Connection, kind: EventKind, message: &str) -> mysql::Result<()> {
        events::add(connection, self.job_id, self.id, kind, message).await
    }

    /// Records the end of the run. If `progress` is `None`, the progress as of its last completed batch is kept.
    pub async fn end(
        &self,
        connection: &mut Connection,
        ending: &RunEnd,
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

/// The value of `archiver_job.job_status` for a state.
fn job_status(state: RunState) -> u8 {
    match state {
        RunState::Running => 1,
        RunState::Paused => 2,
        RunState::Failed => 3,
        RunState::Queued | RunState::Stopped | RunState::Done => 0,
    }
}
