//! ENUM and SET values travel, and are digested, as their numbers. Giving an archive's column the source's order of
//! labels changes the numbers that its rows hold.

use itertools::Itertools;

use crate::mysql::{self, Connection, ident, qualified};
use crate::schema::{Column, Kind, Table, widened};

/// The archive's columns in which labels would change places, each with those places.
pub fn reordered<'a>(archive: &'a Table, source: &Table) -> Vec<(&'a Column, Vec<usize>)> {
    let moved = |column: &'a Column| {
        let wider = widened(column, source.column(&column.name)?)?;
        let places = column.labels().into_iter().zip(wider.labels()).positions(|(old, new)| old != new).collect_vec();
        (!places.is_empty()).then_some((column, places))
    };
    archive.columns.iter().filter_map(moved).collect()
}

/// The key's columns in which some row would get another number. The ledger lists rows by those numbers.
pub async fn renumbered_keys(
    connection: &mut Connection,
    schema: &str,
    (archive, key): (&Table, &[String]),
    source: &Table,
) -> mysql::Result<Vec<String>> {
    let mut found = Vec::new();
    for (column, places) in reordered(archive, source).into_iter().filter(|(column, _)| key.contains(&column.name)) {
        let number = format!("CAST({} AS UNSIGNED)", ident(&column.name));
        let moves = match column.kind() {
            Some(Kind::Set) => format!("{number} & {} <> 0", places.iter().map(|place| 1_u64 << place).sum::<u64>()),
            _ => format!("{number} IN ({})", places.iter().map(|place| place + 1).join(", ")),
        };
        let sql = format!("SELECT 1 FROM {} WHERE {moves} LIMIT 1", qualified(schema, &archive.name));
        found.extend(mysql::query(connection, sql).await?.first().map(|_| column.name.clone()));
    }
    Ok(found)
}
