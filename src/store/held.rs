//! Roots that stay in the source although the filter selects them.

use itertools::Itertools;
use serde::Serialize;

use super::{Ledger, Store};
use crate::mysql::{self, Connection, literal};

const IN_A_STATEMENT: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize, sqlx::FromRow)]
pub struct Held {
    pub root_key: String,
    pub reason: String,
    /// Whether the reason may be gone by the end of the pass.
    pub transient: bool,
}

impl Ledger {
    pub(super) fn held_changes(&self, held: &[Held], released: &[i64]) -> Vec<String> {
        let Self { schema, pass_id, run_id, .. } = self;
        let release = released
            .chunks(10 * IN_A_STATEMENT)
            .map(|ids| format!("DELETE FROM {schema}.rowferry_held WHERE id IN ({})", ids.iter().join(",")));
        let hold = held.chunks(IN_A_STATEMENT).flat_map(|held| {
            let keys = held.iter().map(|root| literal(&root.root_key)).join(",");
            let row = |root: &Held| {
                format!("({pass_id}, {run_id}, {}, {}, {})", literal(&root.root_key), literal(&root.reason), root.transient)
            };
            [
                format!(
                    "DELETE h FROM {schema}.rowferry_held h FORCE INDEX (by_key) WHERE pass_id = {pass_id} AND root_key IN ({keys})"
                ),
                format!(
                    "INSERT INTO {schema}.rowferry_held (pass_id, run_id, root_key, reason, transient) VALUES {}",
                    held.iter().map(row).join(",")
                ),
            ]
        });
        release.chain(hold).collect()
    }

    /// The roots below the entry `before` that deserve another look, latest first, each with its entry's id.
    pub async fn held_for_now(
        &self,
        connection: &mut Connection,
        before: i64,
        limit: usize,
    ) -> mysql::Result<Vec<(i64, String)>> {
        let Self { schema, pass_id, .. } = self;
        let sql = format!(
            "SELECT id, root_key FROM {schema}.rowferry_held FORCE INDEX (by_pass) \
             WHERE pass_id = {pass_id} AND id < {before} AND transient ORDER BY id DESC LIMIT {limit}"
        );
        mysql::query(connection, sql).await?.iter().map(|row| Ok((row.parse(0)?, row.text(1)))).collect()
    }

    /// How many roots the pass holds back, and how many of those deserve another look.
    pub async fn count_held(&self, connection: &mut Connection) -> mysql::Result<(u64, u64)> {
        let Self { schema, pass_id, .. } = self;
        let sql =
            format!("SELECT COUNT(*), IFNULL(SUM(transient), 0) FROM {schema}.rowferry_held WHERE pass_id = {pass_id}");
        let row = mysql::query_one(connection, sql).await?;
        Ok((row.parse(0)?, row.parse(1)?))
    }
}

impl Store {
    /// The keys of the roots that a pass will have another look at.
    pub async fn held_for_now(&self, pass_id: i64) -> mysql::Result<Vec<String>> {
        let sql = "SELECT root_key FROM rowferry_held WHERE pass_id = ? AND transient ORDER BY id";
        Ok(sqlx::query_scalar(sql).bind(pass_id).fetch_all(&self.pool).await?)
    }

    /// The first of the roots that a pass holds back.
    pub async fn held(&self, pass_id: i64, limit: u32) -> mysql::Result<Vec<Held>> {
        let sql = "SELECT root_key, reason, transient FROM rowferry_held WHERE pass_id = ? ORDER BY id LIMIT ?";
        Ok(sqlx::query_as(sql).bind(pass_id).bind(limit).fetch_all(&self.pool).await?)
    }
}
