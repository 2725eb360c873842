//! What the ledger says of rows that have moved: which batch took a root, and what each batch left in the archive.

use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::plans::Approval;
use super::{BatchId, BatchState, BatchTable, Json, KeyPart, Moment, RunId, Store};
use crate::config::Mode;
use crate::mysql::{self, literal};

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
}

/// A completed batch that put copies in the archive.
#[derive(Debug, sqlx::FromRow)]
pub struct Deposit {
    pub id: BatchId,
    pub run_id: RunId,
    pub archive_schema: String,
    pub tables: Json<Vec<BatchTable>>,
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
        let select = sqlx::query_as(
            "SELECT b.id, b.run_id, p.archive_schema, b.tables FROM rowferry_batch b FORCE INDEX (by_state) \
             STRAIGHT_JOIN rowferry_pass p ON p.id = b.pass_id WHERE b.job_id = ? AND b.state = 2 AND b.id > ? \
             AND b.mode IN ('archive', 'copy-only') AND b.run_id = IFNULL(?, b.run_id) ORDER BY b.id LIMIT 500",
        );
        Ok(select.bind(job_id).bind(after).bind(run).fetch_all(&self.pool).await?)
    }

    pub async fn keys_of(&self, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
        super::ledger::keys(&mut *self.connection().await?, &mysql::ident(&self.endpoint.database), batch).await
    }

    /// The batches of any job that took rows back out of the archive.
    pub async fn restores(&self) -> mysql::Result<Vec<BatchId>> {
        let sql = "SELECT b.id FROM rowferry_pass p STRAIGHT_JOIN rowferry_batch b ON b.pass_id = p.id \
            WHERE p.mode = 'restore' AND b.state IN (1, 2) ORDER BY b.id";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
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
         IFNULL((SELECT approvals FROM rowferry_plan WHERE id = r.plan_id), '[]') AS approvals \
         FROM rowferry_batch b {hint} STRAIGHT_JOIN rowferry_run r ON r.id = b.run_id WHERE b.job_id = ? AND b.state IN (1, 2)"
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
