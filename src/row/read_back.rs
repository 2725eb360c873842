//! Reads rows of several tables in one round trip, and keeps none of them.

use super::read::MOST_PAGE_BYTES;
use super::{Access, Lock, Lookup, Projection, Ranges, Tuples};
use crate::mysql::{self, Connection};

/// Passes on each row that has one of the keys, with its table's place in the list. A few of their neighbours may come
/// too. A JSON document comes as its text alone.
pub async fn read_back(
    connection: &mut Connection,
    tables: &[(&Access, &Tuples)],
    mut each: impl FnMut(usize, &[u8]),
) -> mysql::Result<()> {
    let Some((first, _)) = tables.first() else { return Ok(()) };
    let lookup =
        |table: usize| Lookup { ranges: Ranges::Loose, ..tables[table].0.by_key(Projection::Rows, Lock::None) };
    let of_table =
        |table: usize| lookup(table).statements(tables[table].1.iter()).into_iter().map(move |sql| (table, sql));
    let (owners, statements): (Vec<usize>, Vec<String>) = (0..tables.len()).flat_map(of_table).unzip();
    let (mut row, mut sent, mut largest) = (Tuples::default(), 0, 0);
    for (request, count) in first.server.requests(statements.into_iter()) {
        mysql::for_each_numbered(connection, request, |statement, answer| {
            let table = owners[sent + statement];
            row.clear();
            lookup(table).push_row(answer, &mut row)?;
            largest = largest.max(row.size());
            each(table, row.get(0));
            Ok(())
        })
        .await?;
        sent += count;
    }
    if largest > MOST_PAGE_BYTES {
        mysql::release_buffers(connection).await?;
    }
    Ok(())
}
