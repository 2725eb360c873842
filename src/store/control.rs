//! What people ask of a run. The run reads it from its own row, whichever process it is in.

use super::{Json, Pace, RunId, Store, Wanted};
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
        let update = sqlx::query(
            "UPDATE rowferry_run SET state = 'stopped', reason = ?, exit_code = 6, ended_at = NOW(3) \
             WHERE id = ? AND state = 'queued'",
        );
        update.bind(reason).bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// False if the run has ended.
    pub async fn request_pace(&self, id: RunId, pace: &Pace) -> mysql::Result<bool> {
        let update =
            sqlx::query("UPDATE rowferry_run SET pace = ? WHERE id = ? AND state IN ('queued', 'running', 'paused')");
        Ok(update.bind(Json(pace)).bind(id).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Puts a request on the run's timeline.
    pub async fn note_request(&self, id: RunId, message: &str) -> mysql::Result<()> {
        // Read first: INSERT ... SELECT would lock the run's row against its heartbeat.
        let select = sqlx::query_scalar("SELECT job_id FROM rowferry_run WHERE id = ?");
        let job_id: i64 = select.bind(id).fetch_one(&self.pool).await?;
        let insert =
            sqlx::query("INSERT INTO rowferry_event (job_id, run_id, kind, message) VALUES (?, ?, 'request', ?)");
        insert.bind(job_id).bind(id).bind(message).execute(&self.pool).await?;
        Ok(())
    }
}
