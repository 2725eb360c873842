//! What the ledger says should be in the archive, which `audit` compares with what is there.

use sqlx::AssertSqlSafe;

use super::batch::keys;
use super::{BatchTable, KeyPart, Version};
use crate::config::Mode;
use crate::mysql;
use crate::store::binding::{binding_columns, join_binding};
use crate::store::pool::store_part;
use crate::store::{BatchId, Binding, JobId, Json, RunId};

/// A completed batch that put copies in the archive.
#[derive(Debug, sqlx::FromRow)]
pub struct CopiedBatch {
    pub id: BatchId,
    pub run_id: RunId,
    pub mode: Mode,
    pub tables: Json<Vec<BatchTable>>,
    #[sqlx(flatten)]
    pub binding: Binding,
}

/// How completely the ledger accounts for the rows that a job's runs have put in the archive.
#[derive(Debug, Clone, Copy, Default, sqlx::FromRow)]
pub struct Coverage {
    /// The number of rows according to the runs' progress counters.
    pub rows_reported: i64,
    /// The number of rows according to the runs' completed batches.
    pub rows_listed: i64,
    /// The number of batches that have committed their copies but are not completed.
    pub unfinished_batches: i64,
}

store_part! {
    /// What the archive should contain.
    Inventory, inventory
}

impl Inventory<'_> {
    /// Returns the next page of the job's completed batches that copied rows, starting after the batch `after`.
    pub async fn batches(self, job_id: JobId, run: Option<RunId>, after: BatchId) -> mysql::Result<Vec<CopiedBatch>> {
        let select = sqlx::query_as(concat!(
            "SELECT b.id, b.run_id, b.mode, b.tables, ",
            binding_columns!(),
            " FROM rowferry_batch b FORCE INDEX (by_state)",
            join_binding!("pass", "b.pass_id"),
            " WHERE b.job_id = ? AND b.state = 2 AND b.id > ? \
             AND b.mode IN ('archive', 'copy-only') AND b.run_id = IFNULL(?, b.run_id) ORDER BY b.id LIMIT 500",
        ));
        Ok(select.bind(job_id).bind(after).bind(run).fetch_all(&self.store.pool).await?)
    }

    pub async fn keys_of(self, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
        keys(&mut *self.store.connection().await?, &mysql::ident(&self.store.endpoint.database), batch).await
    }

    /// Returns the batches of any job that restored rows from an archive, each with that archive's schema.
    pub async fn restores(self) -> mysql::Result<Vec<(BatchId, String)>> {
        let sql = "SELECT b.id, IFNULL(a.archive_schema, '') FROM rowferry_pass p STRAIGHT_JOIN rowferry_batch b ON b.pass_id = p.id \
            LEFT JOIN rowferry_binding a ON a.kind = 'pass' AND a.record_id = p.id \
            WHERE p.mode = 'restore' AND b.state IN (1, 2) ORDER BY b.id";
        let restores: Vec<(BatchId, String)> = sqlx::query_as(sql).fetch_all(&self.store.pool).await?;
        Ok(restores.into_iter().map(|(id, schema)| (id, self.resolve_archive(schema))).collect())
    }

    /// The ids in `rowferry_version`, each with its archive's schema.
    pub async fn versions(self) -> mysql::Result<Vec<(i64, String)>> {
        let select = sqlx::query_as("SELECT id, archive_schema FROM rowferry_version ORDER BY id");
        let versions: Vec<(i64, String)> = select.fetch_all(&self.store.pool).await?;
        Ok(versions.into_iter().map(|(id, schema)| (id, self.resolve_archive(schema))).collect())
    }

    pub async fn version(self, id: i64) -> mysql::Result<Version> {
        let sql = format!("SELECT {} FROM rowferry_version v WHERE v.id = {id}", Version::COLUMNS);
        Version::read(&mysql::query_one(&mut *self.store.connection().await?, sql).await?)
    }

    /// Reads all counts in one statement, so that a run in progress cannot make them disagree.
    pub async fn coverage(self, job_id: JobId, run: Option<RunId>) -> mysql::Result<Coverage> {
        let condition = |column| {
            let run = run.map(|run| format!(" AND {column} = {run}")).unwrap_or_default();
            format!("job_id = {job_id} AND mode IN ('archive', 'copy-only'){run}")
        };
        let (runs, batches) = (condition("id"), condition("run_id"));
        let sql = format!(
            "SELECT (SELECT CAST(IFNULL(SUM(JSON_EXTRACT(progress, '$.rows')), 0) AS SIGNED) FROM rowferry_run WHERE {runs}) AS rows_reported, \
             (SELECT CAST(IFNULL(SUM(row_count), 0) AS SIGNED) FROM rowferry_batch WHERE {batches} AND state = 2) AS rows_listed, \
             (SELECT COUNT(*) FROM rowferry_batch WHERE {batches} AND state = 1) AS unfinished_batches"
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_one(&self.store.pool).await?)
    }

    /// Reverses `stored_archive`: an empty name stands for the schema of the tracking tables.
    fn resolve_archive(self, stored: String) -> String {
        if stored.is_empty() { self.store.endpoint.database.clone() } else { stored }
    }
}
