//! A job's row in `archiver_job`, the table that GoArchive's progress queries read.

use crate::config::{Job, Mode};
use crate::mysql;
use crate::store::JobId;
use crate::store::pool::store_part;

store_part! {
    /// The jobs that have run.
    Jobs, jobs
}

impl Jobs<'_> {
    /// The job's id in `archiver_job`, if it has a row there.
    pub async fn id(self, name: &str) -> mysql::Result<Option<JobId>> {
        let select = sqlx::query_scalar("SELECT CAST(id AS SIGNED) FROM archiver_job WHERE job_name = ?");
        Ok(select.bind(name).fetch_optional(&self.store.pool).await?)
    }

    /// Returns the job's checkpoint: the highest selected root key up to which all work is done.
    pub async fn checkpoint(self, job: &str) -> mysql::Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT last_processed_root_pk_id FROM archiver_job WHERE job_name = ?");
        Ok(select.bind(job).fetch_optional(&self.store.pool).await?.flatten())
    }

    /// The names of the jobs that have put rows in an archive.
    pub async fn with_archived_rows(self) -> mysql::Result<Vec<String>> {
        let sql = "SELECT job_name FROM archiver_job j WHERE EXISTS (SELECT 1 FROM rowferry_run r \
            WHERE r.job_id = j.id AND r.mode IN ('archive', 'copy-only') AND JSON_EXTRACT(r.progress, '$.rows') > 0) ORDER BY id";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.store.pool).await?)
    }

    /// Returns the job's id, after inserting a row for the job if it has none.
    pub async fn register(self, job: &Job, mode: Mode) -> mysql::Result<JobId> {
        // Selecting first avoids gaps in the ids, because an INSERT that hits a duplicate uses up an id.
        let select = sqlx::query_as("SELECT CAST(id AS SIGNED), job_name FROM archiver_job WHERE job_name = ?");
        let known: Option<(JobId, String)> = select.bind(&job.name).fetch_optional(&self.store.pool).await?;
        if let Some((id, name)) = known {
            // GoArchive stores names in lower case. The column is case-insensitive, so its row is found and corrected.
            if name != job.name {
                let rename = sqlx::query("UPDATE archiver_job SET job_name = ? WHERE id = ?");
                self.store.execute(rename.bind(&job.name).bind(id)).await?;
            }
            return Ok(id);
        }
        let insert = sqlx::query(
            "INSERT INTO archiver_job (job_name, root_table, job_type) VALUES (?, ?, ?) \
             ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
        );
        let inserted = self.store.execute(insert.bind(&job.name).bind(&job.root_table).bind(mode)).await?;
        Ok(JobId(inserted.last_insert_id().cast_signed()))
    }
}
