//! Finds the archived values that cannot be restored, because their column is no longer in the source.

use crate::error::BatchError;
use crate::mysql::ident;
use crate::row::{KeySet, Lock, Lookup, Projection};
use crate::schema::versions_table;
use crate::session::Session;
use crate::store::Note;
use crate::tables::JobTable;

/// Returns the keys of the rows that have such a value. Those rows must be kept as versions when they leave the
/// archive.
pub async fn find(
    archive: &mut Session,
    job_table: &JobTable,
    keys: &KeySet,
    notes: &mut Vec<Note>,
) -> Result<KeySet, BatchError> {
    let mut found = KeySet::default();
    let stored_columns = job_table.from.table.columns.iter().filter(|column| !column.generated);
    for column in stored_columns.filter(|column| job_table.target().server_table.table.column(&column.name).is_none()) {
        let has_value = format!("{} IS NOT NULL", ident(&column.name));
        let lookup = Lookup { and: Some(&has_value), ..job_table.from.access.by_key(Projection::Links, Lock::None) };
        let rows = archive.present(lookup, keys).await?;
        if !rows.is_empty() {
            let (table, versions) = (job_table.name(), versions_table(job_table.name()));
            let text = format!(
                "{table}.{} is not in the source, so its values cannot be restored. They are kept in {versions}",
                column.name
            );
            notes.push(Note { text, rows: rows.len() as u64, is_shortfall: false });
            found.extend(rows.iter());
        }
    }
    Ok(found)
}
