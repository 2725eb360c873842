//! Undoes what INSERT triggers in the source do to restored rows. Such a trigger often sets a column to the current
//! time. A restored row is not new, so its values are set back before it is verified and committed.

use itertools::Itertools;

use crate::error::BatchError;
use crate::mysql::ErrorClass;
use crate::row::{KeySet, Lock, Projection, Ranges, values};
use crate::schema::Kind;
use crate::session::Session;
use crate::tables::JobTable;

/// How many rows may be inserted before the trigger's changes are undone. If the trigger gave two rows the same value,
/// they could be duplicates in a unique key.
pub fn rows_at_a_time(job_table: &JobTable) -> usize {
    let target = job_table.target();
    let unique_keys = target.server_table.table.indexes.iter().filter(|index| index.unique).count();
    if target.has_triggers && unique_keys > 1 { 1 } else { usize::MAX }
}

/// `rows` must have just been inserted by the open transaction, so that none of the application's rows is updated.
pub async fn undo_triggers(to: &mut Session, job_table: &JobTable, rows: &[&[u8]]) -> Result<(), BatchError> {
    let (layout, access) = (&job_table.layout, &job_table.target().server_table.access);
    let keys: KeySet = rows.iter().map(|row| layout.key(row)).collect();
    let mut updates = Vec::new();
    let compare = |index: usize, stored: &[u8]| {
        if rows[index] != stored {
            updates.extend(update(job_table, rows[index], stored));
        }
        Ok(())
    };
    to.each_row(access.by_key(Projection::Rows, Lock::None), &keys, compare).await?;
    for (request, _) in to.server.requests(updates.into_iter()) {
        match to.execute(request).await {
            Err(BatchError::Database { error, .. }) if error.class == ErrorClass::Denied => {
                return Err(BatchError::Fatal(format!(
                    "a trigger on {0} changed a restored row, and the account is not allowed to change it back. \
                     Grant the source's account UPDATE on {0}",
                    job_table.name()
                )));
            }
            Err(BatchError::Database { error, .. }) if error.class == ErrorClass::Duplicate => {
                return Err(BatchError::CannotMove(format!(
                    "a row of {} has the same value in a unique key as a row in the source: {error}. Decide which of \
                     the two rows you want to keep",
                    job_table.name()
                )));
            }
            answer => answer?,
        };
    }
    Ok(())
}

fn update(job_table: &JobTable, row: &[u8], stored: &[u8]) -> Option<String> {
    let (layout, access) = (&job_table.layout, &job_table.target().server_table.access);
    let fields = layout.fields.iter().zip(values(row).zip(values(stored))).skip(layout.key_width);
    // Dates and timestamps are always set, because ON UPDATE could change one that the UPDATE leaves out.
    let to_reset = fields.filter(|(field, (original, current))| {
        !field.computed && (original != current || matches!(field.kind, Kind::Date | Kind::Timestamp))
    });
    let changes = to_reset.map(|(field, (value, _))| {
        let mut sql = format!("{} = ", field.column(""));
        field.push_literal(value, &mut sql);
        sql
    });
    let changes = Some(changes.format(", ").to_string()).filter(|changes| !changes.is_empty())?;
    let key = access.key_matcher(Ranges::Never).conditions(std::iter::once(layout.key(row))).pop()?;
    Some(format!("UPDATE {} SET {changes} WHERE {}", access.table_with_key_index(), key.sql))
}
