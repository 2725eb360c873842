//! ENUM and SET values are copied and hashed as their numbers. Putting the labels of an archive column in the source's
//! order changes the numbers that its rows contain.

use itertools::Itertools;

use crate::mysql::{self, Connection, ident, qualified};
use crate::schema::{Column, Kind, Table, widened};

/// Returns the archive's columns whose labels would be reordered, each with the indexes of the labels that would move.
pub fn reordered<'a>(archive: &'a Table, source: &Table) -> Vec<(&'a Column, Vec<usize>)> {
    let moved = |column: &'a Column| {
        let wider = widened(column, source.column(&column.name)?)?;
        let places = column.labels().into_iter().zip(wider.labels()).positions(|(old, new)| old != new).collect_vec();
        (!places.is_empty()).then_some((column, places))
    };
    archive.columns.iter().filter_map(moved).collect()
}

/// Returns the key columns in which some row would get a different number. The batch history identifies rows by those
/// numbers.
pub async fn renumbered_keys(
    connection: &mut Connection,
    schema: &str,
    archive: &Table,
    key: &[String],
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
