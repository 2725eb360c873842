//! The view `archiver_job_log_<id>`, which expands the ledger to one entry per root row, with its latest state.
//!
//! It is a view because writing a physical row three times for each root row makes a single-table job up to three times
//! slower. A table of that name is GoArchive's log. It is renamed to `goarchive_job_log_<id>`, and the view includes
//! its entries.

use itertools::Itertools;

use super::Ledger;
use crate::mysql::{self, Connection, ErrorClass, ident};
use crate::schema::Grants;
use crate::store::JobId;

/// An entry of GoArchive's log that is not completed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GoArchiveEntry {
    pub id: i64,
    pub root_key: String,
    /// Whether GoArchive had not marked it as copied yet, in which case an archive run had deleted none of its rows.
    pub is_pending: bool,
}

/// Creates the view if it is missing. The caller must hold the job's lock. It is safe to run again after a crash
/// between its steps.
pub async fn ensure(connection: &mut Connection, job_id: JobId) -> mysql::Result<()> {
    let (view, renamed_log) = (format!("archiver_job_log_{job_id}"), goarchive_log_name(job_id));
    let found = format!(
        "SELECT table_name, table_type FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND table_name IN ('{view}', '{renamed_log}')"
    );
    let found = mysql::query(connection, found).await?;
    let kind = |name: &str| found.iter().find(|row| row.text(0) == name).map(|row| row.text(1));
    match kind(&view).as_deref() {
        Some("VIEW") => return Ok(()),
        Some(_) => rename_goarchive_log(connection, &view, &renamed_log).await?,
        None => {}
    }
    let mut last_goarchive_id = None;
    if !found.is_empty() {
        last_goarchive_id = Some(
            mysql::query_one(connection, format!("SELECT IFNULL(MAX(id), 0) FROM {renamed_log}")).await?.parse(0)?,
        );
    }
    mysql::execute(connection, format!("CREATE VIEW {view} AS {}", definition(job_id, last_goarchive_id)))
        .await
        .map(drop)
}

fn goarchive_log_name(job_id: JobId) -> String {
    format!("goarchive_job_log_{job_id}")
}

async fn rename_goarchive_log(connection: &mut Connection, log: &str, renamed_log: &str) -> mysql::Result<()> {
    match mysql::execute(connection, format!("SET lock_wait_timeout = 10; RENAME TABLE {log} TO {renamed_log}")).await {
        Err(error) if error.class == ErrorClass::Denied => {
            let schema = mysql::query_one(connection, "SELECT DATABASE()").await?.text(0);
            Err(mysql::Error::unexpected(format!(
                "GoArchive's log table {log} must be renamed to {renamed_log}, but the account may not rename it. \
                 No rows were moved.\n\
                 Rename the table yourself, or run this statement on the destination:\n\
                 GRANT ALTER, DROP ON {}.{log} TO {};",
                ident(&schema),
                Grants::read(connection).await?.account
            )))
        }
        renamed => renamed.map(|_| tracing::info!("Renamed GoArchive's log table {log} to {renamed_log}")),
    }
}

/// Returns the view's query. The greatest `batch * 4 + state` of a root row comes from its latest batch. A root row
/// that was restored has no entry. GoArchive's entries count as batch 0 and keep their ids, of which
/// `last_goarchive_id` is the highest.
fn definition(job_id: JobId, last_goarchive_id: Option<i64>) -> String {
    let mut entries = format!(
        "SELECT b.id AS batch, {} + b.id * 100000 + r.n AS id, r.root_key, b.state, b.mode = 'restore' AS restored, \
         CAST(NULL AS CHAR CHARACTER SET utf8mb4) AS error \
         FROM rowferry_batch b, JSON_TABLE(b.roots, '$[*]' COLUMNS (n FOR ORDINALITY, \
         root_key VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) r \
         WHERE b.job_id = {job_id} AND b.state < 3 AND (b.mode <> 'restore' OR b.state = 2)",
        last_goarchive_id.unwrap_or(0)
    );
    if last_goarchive_id.is_some() {
        entries += &format!(
            " UNION ALL SELECT 0, id, CONVERT(root_pk_id USING utf8mb4) COLLATE utf8mb4_bin, log_status, 0, \
             CAST(error_message AS CHAR CHARACTER SET utf8mb4) FROM {}",
            goarchive_log_name(job_id)
        );
    }
    format!(
        "SELECT MAX(id) AS id, root_key AS root_pk_id, MAX(batch * 4 + state) % 4 AS log_status, \
         IF(MAX(batch) = 0, MAX(error), NULL) AS error_message FROM ({entries}) entries \
         GROUP BY root_key HAVING MAX(batch * 2 + restored) % 2 = 0"
    )
}

impl Ledger {
    /// Returns the next unfinished entries of GoArchive's log after the id `after`, except those whose root row has
    /// been restored. The result is empty if the job has no such log.
    pub async fn goarchive_entries(
        &self,
        connection: &mut Connection,
        after: i64,
    ) -> mysql::Result<Vec<GoArchiveEntry>> {
        let Self { schema, job_id, .. } = self;
        let select = format!(
            "SELECT id, root_pk_id, log_status = 0 FROM {schema}.{} g WHERE log_status IN (0, 1, 3) AND id > {after} \
             AND NOT EXISTS (SELECT 1 FROM {schema}.rowferry_pass p STRAIGHT_JOIN {schema}.rowferry_batch b ON b.pass_id = p.id \
             WHERE p.job_id = {job_id} AND p.mode = 'restore' AND b.state = 2 \
             AND JSON_CONTAINS(b.roots, JSON_QUOTE(CONVERT(g.root_pk_id USING utf8mb4) COLLATE utf8mb4_bin))) \
             ORDER BY id LIMIT 1000",
            goarchive_log_name(*job_id)
        );
        let rows = match mysql::query(connection, select).await {
            Err(error) if matches!(error.class, ErrorClass::Missing | ErrorClass::Denied) => Vec::new(),
            rows => rows?,
        };
        rows.iter()
            .map(|row| Ok(GoArchiveEntry { id: row.parse(0)?, root_key: row.text(1), is_pending: row.flag(2) }))
            .collect()
    }

    pub async fn close_goarchive_entries(
        &self,
        connection: &mut Connection,
        completed: &[i64],
        dropped: &[i64],
    ) -> mysql::Result<()> {
        let table = format!("{}.{}", self.schema, goarchive_log_name(self.job_id));
        let changes =
            [(format!("UPDATE {table} SET log_status = 2"), completed), (format!("DELETE FROM {table}"), dropped)];
        let changes = changes.iter().filter(|(_, ids)| !ids.is_empty());
        let changes = changes.map(|(change, ids)| format!("{change} WHERE id IN ({})", ids.iter().join(", ")));
        self.commit(connection, std::iter::once("BEGIN".to_owned()).chain(changes)).await
    }
}
