//! Reads rows of several tables in one round trip, without keeping them in memory.

use super::read::MAX_PAGE_BYTES;
use super::{Lock, Lookup, Projection, Ranges, TableAccess, Tuples};
use crate::mysql::{self, Connection};

/// Calls `each` for every row that has one of the keys, with its table's index in `tables`. A few rows with
/// neighbouring keys may be passed too. A JSON document is passed as its text only, without repairs.
pub async fn read_back(
    connection: &mut Connection,
    tables: &[(&TableAccess, &Tuples)],
    mut each: impl FnMut(usize, &[u8]),
) -> mysql::Result<()> {
    let Some((first, _)) = tables.first() else { return Ok(()) };
    let lookup =
        |table: usize| Lookup { ranges: Ranges::Loose, ..tables[table].0.by_key(Projection::Rows, Lock::None) };
    let of_table =
        |table: usize| lookup(table).statements(tables[table].1.iter()).into_iter().map(move |sql| (table, sql));
    let (statement_tables, statements): (Vec<usize>, Vec<String>) = (0..tables.len()).flat_map(of_table).unzip();
    let (mut row, mut sent, mut largest) = (Tuples::default(), 0, 0);
    for (request, count) in first.server.requests(statements.into_iter()) {
        mysql::for_each_numbered(connection, request, |statement, result_row| {
            let table = statement_tables[sent + statement];
            row.clear();
            lookup(table).push_row(result_row, &mut row)?;
            largest = largest.max(row.size());
            each(table, row.get(0));
            Ok(())
        })
        .await?;
        sent += count;
    }
    if largest > MAX_PAGE_BYTES {
        mysql::release_buffers(connection).await?;
    }
    Ok(())
}
