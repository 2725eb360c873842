use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::mysql::{self, Connection, ident};

/// A digest of each table's definition, in one round trip. It changes with the table's columns, keys, constraints,
/// engine and character set, and not with its rows or partitions. Digests compare only between sessions with the same
/// settings.
pub async fn definition_digests(connection: &mut Connection, tables: &[&str]) -> mysql::Result<Vec<String>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let sql = tables.iter().map(|table| format!("SHOW CREATE TABLE {}", ident(table))).join("; ");
    let rows = mysql::query(connection, sql).await?;
    Ok(rows.iter().map(|row| hex::encode(Sha256::digest(stable_part(&row.text(1))))).collect())
}

/// Removes the table options, because they include the next AUTO_INCREMENT value. The engine, character set and
/// collation are kept, because they affect values: a column that uses the table's character set does not name it.
fn stable_part(statement: &str) -> String {
    let (columns, options) = statement.split_once("\n) ").unwrap_or((statement, ""));
    let is_stable = |option: &&str| ["ENGINE=", "CHARSET=", "COLLATE="].iter().any(|name| option.starts_with(name));
    [columns].into_iter().chain(options.lines().next().unwrap_or("").split(' ').filter(is_stable)).join(" ")
}
