//! Totals over all runs, for monitoring.

use super::RunState;
use super::reading::Runs;
use crate::config::Mode;
use crate::mysql;

/// The totals of one job's runs in one mode and state.
#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct RunTotals {
    pub job: String,
    pub mode: Mode,
    pub state: RunState,
    pub runs: i64,
    pub rows: i64,
    pub bytes: i64,
    pub batches: i64,
    /// When the last of them ended, in seconds since 1970.
    pub last_end: Option<i64>,
}

impl Runs<'_> {
    pub async fn totals(self) -> mysql::Result<Vec<RunTotals>> {
        let select = sqlx::query_as(
            "SELECT j.job_name AS job, t.* FROM (SELECT job_id, mode, state, COUNT(*) AS runs, \
             CAST(IFNULL(SUM(JSON_EXTRACT(progress, '$.rows')), 0) AS SIGNED) AS `rows`, \
             CAST(IFNULL(SUM(JSON_EXTRACT(progress, '$.bytes')), 0) AS SIGNED) AS bytes, \
             CAST(IFNULL(SUM(JSON_EXTRACT(progress, '$.batches')), 0) AS SIGNED) AS batches, \
             CAST(UNIX_TIMESTAMP(MAX(ended_at)) AS SIGNED) AS last_end \
             FROM rowferry_run GROUP BY job_id, mode, state) t JOIN archiver_job j ON j.id = t.job_id ORDER BY t.job_id",
        );
        Ok(select.fetch_all(&self.store.pool).await?)
    }
}
