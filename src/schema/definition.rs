use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::mysql::{self, Connection, ident};

/// A digest of each table's definition, in one round trip. It changes with the table's columns, keys, constraints,
/// engine and character set, and not with its rows or partitions. Digests compare only between sessions with the same
/// settings.
pub async fn definitions(connection: &mut Connection, tables: &[&str]) -> mysql::Result<Vec<String>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let sql = tables.iter().map(|table| format!("SHOW CREATE TABLE {}", ident(table))).join("; ");
    let rows = mysql::query(connection, sql).await?;
    Ok(rows.iter().map(|row| hex::encode(Sha256::digest(lasting_part(&row.text(1))))).collect())
}

/// Without the table's options, which hold the next AUTO_INCREMENT value, apart from those that bear on its values:
/// a column that has the table's character set does not name it.
fn lasting_part(statement: &str) -> String {
    let (columns, options) = statement.split_once("\n) ").unwrap_or((statement, ""));
    let lasts = |option: &&str| ["ENGINE=", "CHARSET=", "COLLATE="].iter().any(|name| option.starts_with(name));
    [columns].into_iter().chain(options.lines().next().unwrap_or("").split(' ').filter(lasts)).join(" ")
}
