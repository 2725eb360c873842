use super::{Json, Run};
use crate::config::Job;
use crate::mysql::{self, Connection, literal};
use crate::row::Layout;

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

impl super::Ledger {
    pub async fn save_layouts(&self, connection: &mut Connection, layouts: &[&Layout]) -> mysql::Result<()> {
        let save = |layout: &&Layout| {
            format!(
                "INSERT INTO {}.rowferry_layout (id, layout) VALUES ('{}', {}) ON DUPLICATE KEY UPDATE id = id",
                self.schema,
                layout.id(),
                super::stored::json_literal(layout),
            )
        };
        let statements = std::iter::once("BEGIN".to_owned()).chain(layouts.iter().map(save));
        self.commit(connection, statements).await
    }

    pub async fn layout(&self, connection: &mut Connection, id: &str) -> mysql::Result<Layout> {
        layout(connection, &self.schema, id).await
    }
}

pub(super) async fn layout(connection: &mut Connection, schema: &str, id: &str) -> mysql::Result<Layout> {
    let rows =
        mysql::query(connection, format!("SELECT layout FROM {schema}.rowferry_layout WHERE id = {}", literal(id)))
            .await?;
    let layout = rows.first().and_then(|row| serde_json::from_str(&row.text(0)).ok());
    layout.ok_or_else(|| mysql::Error::unexpected(format!("layout {id} is missing from rowferry_layout, or damaged")))
}
