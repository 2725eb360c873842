//! `archiver_job_log_<id>`: the ledger, expanded to one entry per root with its latest state.
//!
//! It is a view, since a physical row per root, written three times, makes a single-table job up to three times slower.
//! A table of that name is GoArchive's log. It is kept as `goarchive_job_log_<id>`, and shown through the view.

use itertools::Itertools;

use super::Ledger;
use crate::mysql::{self, Connection, ErrorClass, ident};
use crate::schema::Grants;

/// An entry of GoArchive's log that is not completed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inherited {
    pub id: i64,
    pub root_key: String,
    /// GoArchive had not yet marked it copied, so an archive run had deleted nothing of it.
    pub is_pending: bool,
}

/// Call it with the job's lock. Safe to run again after a crash between its steps.
pub async fn ensure(connection: &mut Connection, job_id: i64) -> mysql::Result<()> {
    let (view, kept) = (format!("archiver_job_log_{job_id}"), kept_name(job_id));
    let found = format!(
        "SELECT table_name, table_type FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND table_name IN ('{view}', '{kept}')"
    );
    let found = mysql::query(connection, found).await?;
    let kind = |name: &str| found.iter().find(|row| row.text(0) == name).map(|row| row.text(1));
    match kind(&view).as_deref() {
        Some("VIEW") => return Ok(()),
        Some(_) => set_aside(connection, &view, &kept).await?,
        None => {}
    }
    let mut last_kept = None;
    if !found.is_empty() {
        last_kept =
            Some(mysql::query_one(connection, format!("SELECT IFNULL(MAX(id), 0) FROM {kept}")).await?.parse(0)?);
    }
    mysql::execute(connection, format!("CREATE VIEW {view} AS {}", definition(job_id, last_kept))).await.map(drop)
}

fn kept_name(job_id: i64) -> String {
    format!("goarchive_job_log_{job_id}")
}

async fn set_aside(connection: &mut Connection, log: &str, kept: &str) -> mysql::Result<()> {
    match mysql::execute(connection, format!("SET lock_wait_timeout = 10; RENAME TABLE {log} TO {kept}")).await {
        Err(error) if error.class == ErrorClass::Denied => {
            let schema = mysql::query_one(connection, "SELECT DATABASE()").await?.text(0);
            Err(mysql::Error::unexpected(format!(
                "GoArchive's log {log} is to be kept as {kept}, and the account may not rename it. No row has moved.\n\
                 Grant this, or rename the table yourself:\nGRANT ALTER, DROP ON {}.{log} TO {};",
                ident(&schema),
                Grants::read(connection).await?.account
            )))
        }
        renamed => renamed.map(|_| tracing::info!("Took over GoArchive's log {log}, which is kept as {kept}")),
    }
}

/// The greatest of `batch * 4 + state` belongs to a root's latest batch. A root that was restored has no entry.
/// GoArchive's entries count as batch 0, and keep their ids, which end at `last_kept`.
fn definition(job_id: i64, last_kept: Option<i64>) -> String {
    let mut entries = format!(
        "SELECT b.id AS batch, {} + b.id * 100000 + r.n AS id, r.root_key, b.state, b.mode = 'restore' AS restored, \
         CAST(NULL AS CHAR CHARACTER SET utf8mb4) AS error \
         FROM rowferry_batch b, JSON_TABLE(b.roots, '$[*]' COLUMNS (n FOR ORDINALITY, \
         root_key VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) r \
         WHERE b.job_id = {job_id} AND b.state < 3 AND (b.mode <> 'restore' OR b.state = 2)",
        last_kept.unwrap_or(0)
    );
    if last_kept.is_some() {
        entries += &format!(
            " UNION ALL SELECT 0, id, CONVERT(root_pk_id USING utf8mb4) COLLATE utf8mb4_bin, log_status, 0, \
             CAST(error_message AS CHAR CHARACTER SET utf8mb4) FROM {}",
            kept_name(job_id)
        );
    }
    format!(
        "SELECT MAX(id) AS id, root_key AS root_pk_id, MAX(batch * 4 + state) % 4 AS log_status, \
         IF(MAX(batch) = 0, MAX(error), NULL) AS error_message FROM ({entries}) entries \
         GROUP BY root_key HAVING MAX(batch * 2 + restored) % 2 = 0"
    )
}

impl Ledger {
    /// The next of them after that id, without those that a restore has made whole. None if the job has no log of GoArchive's.
    pub async fn inherited(&self, connection: &mut Connection, after: i64) -> mysql::Result<Vec<Inherited>> {
        let Self { schema, job_id, .. } = self;
        let select = format!(
            "SELECT id, root_pk_id, log_status = 0 FROM {schema}.{} g WHERE log_status IN (0, 1, 3) AND id > {after} \
             AND NOT EXISTS (SELECT 1 FROM {schema}.rowferry_pass p STRAIGHT_JOIN {schema}.rowferry_batch b ON b.pass_id = p.id \
             WHERE p.job_id = {job_id} AND p.mode = 'restore' AND b.state = 2 \
             AND JSON_CONTAINS(b.roots, JSON_QUOTE(CONVERT(g.root_pk_id USING utf8mb4) COLLATE utf8mb4_bin))) \
             ORDER BY id LIMIT 1000",
            kept_name(*job_id)
        );
        let rows = match mysql::query(connection, select).await {
            Err(error) if matches!(error.class, ErrorClass::Missing | ErrorClass::Denied) => Vec::new(),
            rows => rows?,
        };
        rows.iter()
            .map(|row| Ok(Inherited { id: row.parse(0)?, root_key: row.text(1), is_pending: row.flag(2) }))
            .collect()
    }

    pub async fn settle_inherited(
        &self,
        connection: &mut Connection,
        completed: &[i64],
        dropped: &[i64],
    ) -> mysql::Result<()> {
        let table = format!("{}.{}", self.schema, kept_name(self.job_id));
        let changes =
            [(format!("UPDATE {table} SET log_status = 2"), completed), (format!("DELETE FROM {table}"), dropped)];
        let changes = changes.iter().filter(|(_, ids)| !ids.is_empty());
        let changes = changes.map(|(change, ids)| format!("{change} WHERE id IN ({})", ids.iter().join(", ")));
        self.commit(connection, std::iter::once("BEGIN".to_owned()).chain(changes)).await
    }
}
