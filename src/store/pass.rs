use super::{Json, Run};
use crate::config::Job;
use crate::mysql::{self, Connection};

/// One sweep over the root table, with one fixed clock.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Pass {
    pub id: i64,
    /// What `NOW()` is in the filter, in microseconds since 1970.
    pub clock: i64,
    pub position: Option<String>,
    #[sqlx(skip)]
    pub resumed: bool,
}

impl Run {
    /// Joins the job's unfinished pass if it has this fingerprint, or else starts a new one at `clock`.
    pub async fn join_pass(
        &self,
        connection: &mut Connection,
        (job, archive_schema): (&Job, &str),
        fingerprint: &str,
        clock: i64,
    ) -> mysql::Result<Pass> {
        let unfinished = sqlx::query_as(
            "SELECT id, clock, position FROM rowferry_pass WHERE fingerprint = ? AND ended_at IS NULL \
             AND id = (SELECT MAX(id) FROM rowferry_pass WHERE job_id = ?)",
        );
        let pass = match unfinished.bind(fingerprint).bind(self.job_id).fetch_optional(&mut *connection).await? {
            Some(pass) => Pass { resumed: true, ..pass },
            None => {
                let sql = "INSERT INTO rowferry_pass (job_id, mode, definition, fingerprint, clock, archive_schema) \
                    VALUES (?, ?, ?, ?, ?, ?)";
                let insert = sqlx::query(sql).bind(self.job_id).bind(self.mode).bind(Json(job.definition()));
                let inserted =
                    insert.bind(fingerprint).bind(clock).bind(archive_schema).execute(&mut *connection).await?;
                Pass { id: inserted.last_insert_id().cast_signed(), clock, position: None, resumed: false }
            }
        };
        sqlx::query("UPDATE rowferry_run SET pass_id = ? WHERE id = ?")
            .bind(pass.id)
            .bind(self.id)
            .execute(connection)
            .await?;
        Ok(pass)
    }
}
