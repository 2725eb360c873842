//! The list of the rows that a purge's plan showed as having no identical copy in the archive. It is kept for the
//! tables in which the plan counted copies, where no other row may be deleted without one.

use std::collections::HashSet;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::mysql::{self, Connection, literal, qualified};
use crate::row::Tuples;
use crate::store::PlanId;

const KEYS_PER_STATEMENT: usize = 1000;
/// The size of the column `row_key`.
const STORED_KEY_BYTES: usize = 40;

/// One table's part of the list.
pub struct UncopiedRows {
    list_table: String,
    plan: PlanId,
    /// The table's name as an SQL literal.
    table: String,
}

impl UncopiedRows {
    /// `schema` is the schema of the tracking tables.
    pub fn new(schema: &str, plan: PlanId, table: &str) -> Self {
        Self { list_table: qualified(schema, "rowferry_plan_uncopied"), plan, table: literal(table) }
    }

    pub(super) async fn add(&self, connection: &mut Connection, keys: &Tuples) -> mysql::Result<()> {
        let Self { list_table, plan, table } = self;
        for keys in keys.iter().map(stored_key).collect_vec().chunks(KEYS_PER_STATEMENT) {
            let values = keys.iter().map(|key| format!("({plan}, {table}, X'{}')", hex::encode(key))).join(", ");
            mysql::execute(connection, format!("INSERT IGNORE INTO {list_table} VALUES {values}")).await?;
        }
        Ok(())
    }

    /// Says for each key whether the list has it.
    pub async fn contains(&self, connection: &mut Connection, keys: &Tuples) -> mysql::Result<Vec<bool>> {
        let Self { list_table, plan, table } = self;
        let (keys, mut listed) = (keys.iter().map(stored_key).collect_vec(), HashSet::new());
        for keys in keys.chunks(KEYS_PER_STATEMENT) {
            let keys = keys.iter().map(|key| format!("X'{}'", hex::encode(key))).join(", ");
            let sql = format!(
                "SELECT row_key FROM {list_table} WHERE plan_id = {plan} AND table_name = {table} AND row_key IN ({keys})"
            );
            listed.extend(mysql::query(connection, sql).await?.iter().filter_map(|row| Some(row.bytes(0)?.to_vec())));
        }
        Ok(keys.iter().map(|key| listed.contains(key)).collect())
    }
}

/// A short key is stored as it is. A long one keeps its first bytes, so that neighbouring rows stay close together in
/// the index, and ends in its SHA-256.
fn stored_key(key: &[u8]) -> Vec<u8> {
    if key.len() < STORED_KEY_BYTES {
        return key.to_vec();
    }
    [&key[..STORED_KEY_BYTES - Sha256::output_size()], &Sha256::digest(key)[..]].concat()
}
