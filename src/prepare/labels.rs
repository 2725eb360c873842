//! ENUM and SET values travel, and are digested, as their numbers. Giving an archive's column the source's order of
//! labels changes the numbers that its rows hold, and `audit` would then report those rows as changed.

use itertools::Itertools;

use crate::mysql::{self, Connection, ident, qualified};
use crate::schema::{Column, Kind, Table, widened};

/// The archive's columns in which some row would get another number.
pub async fn renumbered(
    connection: &mut Connection,
    schema: &str,
    archive: &Table,
    source: &Table,
) -> mysql::Result<Vec<String>> {
    let mut found = Vec::new();
    for column in &archive.columns {
        let Some(moves) = source.column(&column.name).and_then(|original| holds_moved_label(column, original)) else {
            continue;
        };
        let sql = format!("SELECT 1 FROM {} WHERE {moves} LIMIT 1", qualified(schema, &archive.name));
        found.extend(mysql::query(connection, sql).await?.first().map(|_| column.name.clone()));
    }
    Ok(found)
}

/// A condition on a row. `None` where every label keeps its place.
fn holds_moved_label(column: &Column, original: &Column) -> Option<String> {
    let wider = widened(column, original)?;
    let moved = column.labels().into_iter().zip(wider.labels()).positions(|(old, new)| old != new).collect_vec();
    let number = format!("CAST({} AS UNSIGNED)", ident(&column.name));
    (!moved.is_empty()).then(|| match column.kind() {
        Some(Kind::Set) => format!("{number} & {} <> 0", moved.iter().map(|place| 1_u64 << place).sum::<u64>()),
        _ => format!("{number} IN ({})", moved.iter().map(|place| place + 1).join(", ")),
    })
}
