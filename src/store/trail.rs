//! What the ledger says of rows that have moved: which batch took a root, and what each batch left in the archive.

use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::binding::{binding_columns, join_binding};
use super::history::Version;
use super::plans::Approval;
use super::{BatchId, BatchState, BatchTable, Binding, Json, KeyPart, Moment, RunId, Store};
use crate::config::Mode;
use crate::mysql::{self, literal};
use crate::row::Span;

/// A batch that took a root.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Move {
    pub batch: BatchId,
    pub run: RunId,
    pub mode: Mode,
    pub state: BatchState,
    pub at: Moment,
    pub requested_by: String,
    /// The plan whose approval the run had.
    pub plan_id: Option<i64>,
    /// Who approved that plan.
    pub approvals: Json<Vec<Approval>>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub binding: Binding,
    /// Whether that was a row with the same key in another source than the config's.
    #[sqlx(skip)]
    pub is_from_other_source: bool,
}

/// A completed batch that put copies in the archive.
#[derive(Debug, sqlx::FromRow)]
pub struct Deposit {
    pub id: BatchId,
    pub run_id: RunId,
    pub mode: Mode,
    pub tables: Json<Vec<BatchTable>>,
    #[sqlx(flatten)]
    pub binding: Binding,
}

/// How far the ledger accounts for what a job's runs have put in the archive.
#[derive(Debug, Clone, Copy, Default, sqlx::FromRow)]
pub struct Coverage {
    /// By the runs' own counts.
    pub rows_reported: i64,
    /// By their completed batches.
    pub rows_listed: i64,
    /// Batches that have committed copies and are not completed.
    pub unfinished_batches: i64,
}

/// Any form would do, as long as it is always the same. In this one, numbers and most text sort as the scan has them,
/// so a batch spans a narrow range.
pub(super) fn sort_form(key: &str) -> Vec<u8> {
    let digits = key.bytes().take_while(u8::is_ascii_digit).count();
    let is_number = digits > 0 && key[digits..].chars().next().is_none_or(|next| next == ',');
    let padding = if is_number { 20usize.saturating_sub(digits) } else { 0 };
    std::iter::repeat_n(b'0', padding).chain(key.bytes().map(|byte| byte.to_ascii_lowercase())).take(40).collect()
}

impl Store {
    /// The batches of the job that list the root, latest first.
    pub async fn moves_of_root(&self, job_id: i64, key: &str) -> mysql::Result<Vec<Move>> {
        let sql = format!(
            "{} AND b.key_high >= ? AND b.key_low <= ? AND LOCATE(?, b.roots) AND JSON_CONTAINS(b.roots, ?) ORDER BY b.id DESC",
            select_moves("FORCE INDEX (by_key)")
        );
        let (form, quoted) = (sort_form(key), serde_json::Value::from(key).to_string());
        let select =
            sqlx::query_as(AssertSqlSafe(sql)).bind(job_id).bind(&form).bind(&form).bind(&quoted).bind(&quoted);
        Ok(select.fetch_all(&self.pool).await?)
    }

    /// The root keys that `wanted` picks from the job's batches whose range of keys reaches `near`, in any capitals.
    pub async fn roots_near(
        &self,
        job_id: i64,
        near: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> mysql::Result<Vec<String>> {
        let span = Span::from_iter([sort_form(near.trim_end())]).overlaps("b");
        let sql = format!("SELECT roots FROM rowferry_batch b FORCE INDEX (by_key) WHERE job_id = {job_id} AND {span}");
        let mut keys = Vec::new();
        mysql::for_each(&mut *self.connection().await?, sql, |row| {
            let roots: Vec<String> = serde_json::from_str(&row.text(0)).unwrap_or_default();
            keys.extend(roots.into_iter().filter(|key| wanted(key)));
            Ok(())
        })
        .await?;
        Ok(keys)
    }

    /// The latest batch of the job that copied the row, for one that went as part of another root's family.
    pub async fn move_of_row(&self, job_id: i64, table: &str, key: &[u8]) -> mysql::Result<Option<Move>> {
        let mut before = i64::MAX;
        loop {
            let condition = format!(
                "b.job_id = {job_id} AND k.table_name = {} AND k.id < {before} ORDER BY k.id DESC",
                literal(table)
            );
            let parts = self.key_parts(&condition).await?;
            for (batch, part) in &parts {
                if part.keys()?.contains(key) {
                    let select = sqlx::query_as(AssertSqlSafe(format!("{} AND b.id = ?", select_moves(""))));
                    return Ok(select.bind(job_id).bind(batch).fetch_optional(&self.pool).await?);
                }
            }
            let Some((_, last)) = parts.last() else { return Ok(None) };
            before = last.id;
        }
    }

    /// The next of the job's deposits after the batch `after`.
    pub async fn deposits(&self, job_id: i64, run: Option<RunId>, after: BatchId) -> mysql::Result<Vec<Deposit>> {
        let select = sqlx::query_as(concat!(
            "SELECT b.id, b.run_id, b.mode, b.tables, ",
            binding_columns!(),
            " FROM rowferry_batch b FORCE INDEX (by_state)",
            join_binding!("pass", "b.pass_id"),
            " WHERE b.job_id = ? AND b.state = 2 AND b.id > ? \
             AND b.mode IN ('archive', 'copy-only') AND b.run_id = IFNULL(?, b.run_id) ORDER BY b.id LIMIT 500",
        ));
        Ok(select.bind(job_id).bind(after).bind(run).fetch_all(&self.pool).await?)
    }

    pub async fn keys_of(&self, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
        super::ledger::keys(&mut *self.connection().await?, &mysql::ident(&self.endpoint.database), batch).await
    }

    /// The batches of any job that took rows back out of an archive, each with that archive's schema.
    pub async fn restores(&self) -> mysql::Result<Vec<(BatchId, String)>> {
        let sql = "SELECT b.id, IFNULL(a.archive_schema, '') FROM rowferry_pass p STRAIGHT_JOIN rowferry_batch b ON b.pass_id = p.id \
            LEFT JOIN rowferry_binding a ON a.kind = 'pass' AND a.record_id = p.id \
            WHERE p.mode = 'restore' AND b.state IN (1, 2) ORDER BY b.id";
        let restores: Vec<(BatchId, String)> = sqlx::query_as(sql).fetch_all(&self.pool).await?;
        Ok(restores.into_iter().map(|(id, schema)| (id, self.archive_named(schema))).collect())
    }

    /// The ids in `rowferry_version`, each with its archive's schema.
    pub async fn versions(&self) -> mysql::Result<Vec<(i64, String)>> {
        let select = sqlx::query_as("SELECT id, archive_schema FROM rowferry_version ORDER BY id");
        let versions: Vec<(i64, String)> = select.fetch_all(&self.pool).await?;
        Ok(versions.into_iter().map(|(id, schema)| (id, self.archive_named(schema))).collect())
    }

    pub async fn version(&self, id: i64) -> mysql::Result<Version> {
        let sql = format!("SELECT {} FROM rowferry_version v WHERE v.id = {id}", Version::COLUMNS);
        Version::read(&mysql::query_one(&mut *self.connection().await?, sql).await?)
    }

    /// The names of the jobs that have put rows in an archive.
    pub async fn archiving_jobs(&self) -> mysql::Result<Vec<String>> {
        let sql = "SELECT job_name FROM archiver_job j WHERE EXISTS (SELECT 1 FROM rowferry_run r \
            WHERE r.job_id = j.id AND r.mode IN ('archive', 'copy-only') AND JSON_EXTRACT(r.progress, '$.rows') > 0) ORDER BY id";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }

    /// One statement, so that a run which is at work cannot set its counts apart.
    pub async fn coverage(&self, job_id: i64, run: Option<RunId>) -> mysql::Result<Coverage> {
        let own = |column| {
            let run = run.map(|run| format!(" AND {column} = {run}")).unwrap_or_default();
            format!("job_id = {job_id} AND mode IN ('archive', 'copy-only'){run}")
        };
        let (runs, batches) = (own("id"), own("run_id"));
        let sql = format!(
            "SELECT (SELECT CAST(IFNULL(SUM(JSON_EXTRACT(progress, '$.rows')), 0) AS SIGNED) FROM rowferry_run WHERE {runs}) AS rows_reported, \
             (SELECT CAST(IFNULL(SUM(row_count), 0) AS SIGNED) FROM rowferry_batch WHERE {batches} AND state = 2) AS rows_listed, \
             (SELECT COUNT(*) FROM rowferry_batch WHERE {batches} AND state = 1) AS unfinished_batches"
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_one(&self.pool).await?)
    }

    fn archive_named(&self, stored: String) -> String {
        if stored.is_empty() { self.endpoint.database.clone() } else { stored }
    }

    async fn key_parts(&self, condition: &str) -> mysql::Result<Vec<(BatchId, KeyPart)>> {
        let sql = format!(
            "SELECT {}, b.id FROM rowferry_batch_keys k STRAIGHT_JOIN rowferry_batch b ON b.id = k.batch_id WHERE {condition} LIMIT 100",
            KeyPart::COLUMNS
        );
        mysql::query(&mut *self.connection().await?, sql)
            .await?
            .iter()
            .map(|row| Ok((row.parse(4)?, KeyPart::read(row)?)))
            .collect()
    }
}

fn select_moves(hint: &str) -> String {
    format!(
        "SELECT b.id AS batch, b.run_id AS run, b.mode, b.state, IFNULL(b.completed_at, b.created_at) AS at, r.requested_by, r.plan_id, \
         IFNULL((SELECT approvals FROM rowferry_plan WHERE id = r.plan_id), '[]') AS approvals, {} \
         FROM rowferry_batch b {hint} STRAIGHT_JOIN rowferry_run r ON r.id = b.run_id {} WHERE b.job_id = ? AND b.state IN (1, 2)",
        binding_columns!(),
        join_binding!("pass", "b.pass_id")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value_and_hex_by_its_digits() {
        assert!(sort_form("9") < sort_form("10"));
        assert!(sort_form("9,z") < sort_form("10,a"));
        assert!(sort_form("10ab") < sort_form("9Abc"));
    }
}
