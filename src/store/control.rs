//! What people ask of a run. The run reads it from its own row, whichever process it is in.

use super::plans::PlanId;
use super::{EventKind, Json, Pace, Run, RunId, Store, Wanted, event};
use crate::mysql;

impl Store {
    /// False if the run has ended, or has been told to stop: that cannot be taken back.
    pub async fn request(&self, id: RunId, wanted: Wanted) -> mysql::Result<bool> {
        let update = sqlx::query(
            "UPDATE rowferry_run SET wanted = ? \
             WHERE id = ? AND state IN ('queued', 'running', 'paused') AND wanted <> 'stop'",
        );
        Ok(update.bind(wanted).bind(id).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Ends a run that no process has taken up. It leaves any other alone.
    pub async fn withdraw(&self, id: RunId, reason: &str) -> mysql::Result<()> {
        withdraw(&mut *self.connection().await?, id, reason).await
    }

    /// False if the run has ended.
    pub async fn request_pace(&self, id: RunId, pace: &Pace) -> mysql::Result<bool> {
        let update =
            sqlx::query("UPDATE rowferry_run SET pace = ? WHERE id = ? AND state IN ('queued', 'running', 'paused')");
        Ok(update.bind(Json(pace)).bind(id).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Records the end of a run whose process died and whose locks are free. `by` names who asked.
    pub async fn end_dead_run(&self, run: &Run, by: &str) -> mysql::Result<()> {
        let reason =
            format!("Its process ended without notice, and {by} recorded that. Run the job again to continue.");
        self.end_elsewhere(run, &reason).await?;
        self.add_event(run.job_id, run.id, EventKind::Interrupted, &reason).await
    }
}

pub(super) async fn withdraw(connection: &mut mysql::Connection, id: RunId, reason: &str) -> mysql::Result<()> {
    let update = sqlx::query(
        "UPDATE rowferry_run SET state = 'stopped', reason = ?, exit_code = 6, ended_at = NOW(3) \
         WHERE id = ? AND state = 'queued'",
    );
    update.bind(reason).bind(id).execute(connection).await?;
    Ok(())
}

/// Asks whatever run is at work under a plan to stop after its current batch, and says why in its events.
pub(super) async fn stop_runs_of_plan(
    connection: &mut mysql::Connection,
    plan: PlanId,
    why: &str,
) -> mysql::Result<()> {
    let select = sqlx::query_as(
        "SELECT id, job_id FROM rowferry_run WHERE plan_id = ? AND state IN ('running', 'paused') AND wanted <> 'stop'",
    );
    let runs: Vec<(RunId, i64)> = select.bind(plan).fetch_all(&mut *connection).await?;
    for (id, job_id) in runs {
        sqlx::query("UPDATE rowferry_run SET wanted = 'stop' WHERE id = ?").bind(id).execute(&mut *connection).await?;
        event::add(connection, job_id, id, EventKind::Requested, &format!("Asked to stop, since {why}")).await?;
    }
    Ok(())
}
