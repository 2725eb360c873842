use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::mysql::{self, Connection, ident};

/// A digest of each table's definition, in one round trip. It changes with the table's columns, keys, constraints and
/// engine, and not with its rows or partitions. Digests compare only between sessions with the same settings.
pub async fn definitions(connection: &mut Connection, tables: &[&str]) -> mysql::Result<Vec<String>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let sql = tables.iter().map(|table| format!("SHOW CREATE TABLE {}", ident(table))).join("; ");
    let rows = mysql::query(connection, sql).await?;
    Ok(rows.iter().map(|row| hex::encode(Sha256::digest(up_to_engine(&row.text(1))))).collect())
}

/// What follows the engine's name holds the next AUTO_INCREMENT value.
fn up_to_engine(statement: &str) -> &str {
    const ENGINE: &str = "\n) ENGINE=";
    let name = statement.find(ENGINE).map(|at| at + ENGINE.len());
    &statement[..name.and_then(|at| Some(at + statement[at..].find(' ')?)).unwrap_or(statement.len())]
}
