//! Root rows that match the filter but are skipped.

use itertools::Itertools;
use serde::Serialize;
use sqlx::QueryBuilder;

use crate::mysql::{self, literal};
use crate::store::pool::store_part;
use crate::store::{Page, PageRequest, PassId, Run, RunId};

const ROWS_PER_STATEMENT: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize, sqlx::FromRow)]
pub struct SkippedRow {
    pub root_key: String,
    pub reason: String,
    /// Whether the reason may be gone by the end of the pass, so that the row is tried again then.
    pub transient: bool,
}

/// A row of the job's table that matches the filter but was skipped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct SkippedEntry {
    pub id: i64,
    pub root_key: String,
    pub reason: String,
}

/// Returns the statements that delete the `released` entries, and add or replace the entries for `skipped`.
pub(super) fn changes(
    schema: &str,
    pass_id: PassId,
    run_id: RunId,
    skipped: &[SkippedRow],
    released: &[i64],
) -> Vec<String> {
    let release = released
        .chunks(10 * ROWS_PER_STATEMENT)
        .map(|ids| format!("DELETE FROM {schema}.rowferry_held WHERE id IN ({})", ids.iter().join(",")));
    let add = skipped.chunks(ROWS_PER_STATEMENT).flat_map(|skipped| {
            let keys = skipped.iter().map(|root| literal(&root.root_key)).join(",");
            let row = |root: &SkippedRow| {
                format!("({pass_id}, {run_id}, {}, {}, {})", literal(&root.root_key), literal(&root.reason), root.transient)
            };
            [
                format!(
                    "DELETE h FROM {schema}.rowferry_held h FORCE INDEX (by_key) WHERE pass_id = {pass_id} AND root_key IN ({keys})"
                ),
                format!(
                    "INSERT INTO {schema}.rowferry_held (pass_id, run_id, root_key, reason, transient) VALUES {}",
                    skipped.iter().map(row).join(",")
                ),
            ]
        });
    release.chain(add).collect()
}

store_part! {
    /// The root rows that passes have skipped.
    SkippedRows, skipped
}

impl SkippedRows<'_> {
    /// Lists the root rows that the run's pass has skipped.
    pub async fn list(self, run: &Run, page: PageRequest) -> mysql::Result<Page<SkippedEntry>> {
        let Some(pass_id) = run.pass_id else { return Ok(Page::default()) };
        let mut select =
            QueryBuilder::new("SELECT id, root_key, reason FROM rowferry_held FORCE INDEX (by_pass) WHERE pass_id = ");
        select.push_bind(pass_id);
        self.store.page(select, "id", page).await
    }

    /// Returns the keys of the skipped root rows that the pass will try again.
    pub async fn temporary_keys(self, pass_id: PassId) -> mysql::Result<Vec<String>> {
        let sql = "SELECT root_key FROM rowferry_held WHERE pass_id = ? AND transient ORDER BY id";
        Ok(sqlx::query_scalar(sql).bind(pass_id).fetch_all(&self.store.pool).await?)
    }

    /// Returns the first `limit` root rows that the pass has skipped.
    pub async fn first(self, pass_id: PassId, limit: u32) -> mysql::Result<Vec<SkippedRow>> {
        let sql = "SELECT root_key, reason, transient FROM rowferry_held WHERE pass_id = ? ORDER BY id LIMIT ?";
        Ok(sqlx::query_as(sql).bind(pass_id).bind(limit).fetch_all(&self.store.pool).await?)
    }
}
