//! Requests to pause, resume or stop a run. The run polls its own row for them, so they reach it in any process.

use super::{EventKind, Pace, RequestedState, Run, RunEnd, RunState, events};
use crate::exit_code::ExitCode;
use crate::mysql::{self, retry_deadlocks};
use crate::store::pool::store_part;
use crate::store::{JobId, Json, PlanId, RunId};

store_part! {
    /// Pauses, stops and ends runs from outside their process.
    RunControl, control
}

impl RunControl<'_> {
    /// Asks a run to continue, pause or stop. Returns false if it has ended or was already asked to stop, which cannot
    /// be undone.
    pub async fn request(self, id: RunId, wanted: RequestedState) -> mysql::Result<bool> {
        let update = sqlx::query(
            "UPDATE rowferry_run SET wanted = ? \
             WHERE id = ? AND state IN ('queued', 'running', 'paused') AND wanted <> 'stop'",
        );
        Ok(self.store.execute(update.bind(wanted).bind(id)).await?.rows_affected() > 0)
    }

    /// Stops a run that is still queued. A run in any other state is not changed.
    pub async fn withdraw(self, id: RunId, reason: &str) -> mysql::Result<()> {
        retry_deadlocks(async || withdraw(&mut *self.store.connection().await?, id, reason).await).await
    }

    /// Changes a run's speed limits. Returns false if the run has ended.
    pub async fn request_pace(self, id: RunId, pace: &Pace) -> mysql::Result<bool> {
        let update =
            sqlx::query("UPDATE rowferry_run SET pace = ? WHERE id = ? AND state IN ('queued', 'running', 'paused')");
        Ok(self.store.execute(update.bind(Json(pace)).bind(id)).await?.rows_affected() > 0)
    }

    /// Marks a run in another process as stopped.
    pub async fn end_from_outside(self, run: &Run, reason: &str) -> mysql::Result<()> {
        let ending = RunEnd {
            state: RunState::Stopped,
            reason: Some(reason.to_owned()),
            exit_code: ExitCode::Stopped,
            interrupted: false,
        };
        retry_deadlocks(async || run.end(&mut *self.store.connection().await?, &ending, None).await).await
    }

    /// Records the end of a run whose process died and whose locks are free. `by` is the name of the user who asked for
    /// this.
    pub async fn end_dead_run(self, run: &Run, by: &str) -> mysql::Result<()> {
        let reason = format!(
            "The run's process exited unexpectedly, and {by} marked the run as stopped. Run the job again to continue."
        );
        self.end_from_outside(run, &reason).await?;
        self.store.events().add(run.job_id, run.id, EventKind::Interrupted, &reason).await
    }
}

pub(in crate::store) async fn withdraw(
    connection: &mut mysql::Connection,
    id: RunId,
    reason: &str,
) -> mysql::Result<()> {
    let update = sqlx::query(
        "UPDATE rowferry_run SET state = 'stopped', reason = ?, exit_code = ?, ended_at = NOW(3) \
         WHERE id = ? AND state = 'queued'",
    );
    update.bind(reason).bind(ExitCode::Stopped).bind(id).execute(connection).await?;
    Ok(())
}

/// Asks any run of the plan that is in progress to stop after its current batch, and adds an event with the reason.
pub(in crate::store) async fn stop_runs_of_plan(
    connection: &mut mysql::Connection,
    plan: PlanId,
    why: &str,
) -> mysql::Result<()> {
    let select = sqlx::query_as(
        "SELECT id, job_id FROM rowferry_run WHERE plan_id = ? AND state IN ('running', 'paused') AND wanted <> 'stop'",
    );
    let runs: Vec<(RunId, JobId)> = select.bind(plan).fetch_all(&mut *connection).await?;
    for (id, job_id) in runs {
        sqlx::query("UPDATE rowferry_run SET wanted = 'stop' WHERE id = ?").bind(id).execute(&mut *connection).await?;
        events::add(connection, job_id, id, EventKind::Requested, &format!("Asked to stop because {why}")).await?;
    }
    Ok(())
}
