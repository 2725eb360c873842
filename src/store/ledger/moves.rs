//! Finds the batches that moved a given row.

use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::batch::sort_form;
use super::{BatchState, KeyPart};
use crate::config::Mode;
use crate::mysql::{self, literal};
use crate::row::KeyBounds;
use crate::store::binding::{binding_columns, join_binding};
use crate::store::plans::Approval;
use crate::store::pool::store_part;
use crate::store::{BatchId, Binding, JobId, Json, PlanId, RunId, UtcTime};

/// A batch that moved a row of the job's table.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Move {
    pub batch: BatchId,
    pub run: RunId,
    pub mode: Mode,
    pub state: BatchState,
    pub at: UtcTime,
    pub requested_by: String,
    /// The plan under which the run was approved.
    pub plan_id: Option<PlanId>,
    /// The approvals of that plan.
    pub approvals: Json<Vec<Approval>>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub binding: Binding,
    /// Whether the batch moved a row with the same key in a source other than the one in the config.
    #[sqlx(skip)]
    pub is_from_other_source: bool,
}

store_part! {
    /// Finds the batches that moved a row.
    Moves, moves
}

impl Moves<'_> {
    /// Returns the job's batches that list the root key, newest first.
    pub async fn of_root(self, job_id: JobId, key: &str) -> mysql::Result<Vec<Move>> {
        let sql = format!(
            "{} AND b.key_high >= ? AND b.key_low <= ? AND LOCATE(?, b.roots) AND JSON_CONTAINS(b.roots, ?) ORDER BY b.id DESC",
            select_moves("FORCE INDEX (by_key)")
        );
        let (form, quoted) = (sort_form(key), serde_json::Value::from(key).to_string());
        let select =
            sqlx::query_as(AssertSqlSafe(sql)).bind(job_id).bind(&form).bind(&form).bind(&quoted).bind(&quoted);
        Ok(select.fetch_all(&self.store.pool).await?)
    }

    /// Returns the root keys for which `wanted` is true, from the job's batches whose key range includes `near`,
    /// ignoring case.
    pub async fn roots_near(
        self,
        job_id: JobId,
        near: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> mysql::Result<Vec<String>> {
        let span = KeyBounds::from_iter([sort_form(near.trim_end())]).overlaps("b");
        let sql = format!("SELECT roots FROM rowferry_batch b FORCE INDEX (by_key) WHERE job_id = {job_id} AND {span}");
        let mut keys = Vec::new();
        mysql::for_each(&mut *self.store.connection().await?, sql, |row| {
            let roots: Vec<String> = serde_json::from_str(&row.text(0)).unwrap_or_default();
            keys.extend(roots.into_iter().filter(|key| wanted(key)));
            Ok(())
        })
        .await?;
        Ok(keys)
    }

    /// Returns the job's latest batch that copied the row. This finds rows that were moved in another root row's
    /// family.
    pub async fn of_row(self, job_id: JobId, table: &str, key: &[u8]) -> mysql::Result<Option<Move>> {
        let mut before = i64::MAX;
        loop {
            let sql = format!(
                "SELECT {}, b.id FROM rowferry_batch_keys k STRAIGHT_JOIN rowferry_batch b ON b.id = k.batch_id \
                 WHERE b.job_id = {job_id} AND k.table_name = {} AND k.id < {before} ORDER BY k.id DESC LIMIT 100",
                KeyPart::COLUMNS,
                literal(table)
            );
            let rows = mysql::query(&mut *self.store.connection().await?, sql).await?;
            if rows.is_empty() {
                return Ok(None);
            }
            for row in &rows {
                let (part, batch) = (KeyPart::read(row)?, row.parse::<BatchId>(4)?);
                before = part.id;
                if part.keys()?.contains(key) {
                    let select = sqlx::query_as(AssertSqlSafe(format!("{} AND b.id = ?", select_moves(""))));
                    return Ok(select.bind(job_id).bind(batch).fetch_optional(&self.store.pool).await?);
                }
            }
        }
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
