//! The messages for an existing row that conflicts with a copy. They name keys and columns, but never other values.

use crate::archive::{Archive, RowHistory};
use crate::error::BatchError;
use crate::mysql;
use crate::tables::JobTable;

/// `row_history` is the history of the existing row.
pub fn different_values(
    archive: &Archive,
    job_table: &JobTable,
    key: &[u8],
    columns: &[String],
    row_history: &RowHistory,
) -> BatchError {
    let origin = row_history.other_source().map(|source| format!(" (it came from another source, {source})"));
    let problem =
        format!("has the same key but different values in {}{}", columns.join(", "), origin.unwrap_or_default());
    conflict(archive, job_table, key, &problem)
}

/// `error` is the server's duplicate-key error, which ends with the name of the index.
pub fn duplicate_key(archive: &Archive, job_table: &JobTable, key: &[u8], error: &mysql::Error) -> BatchError {
    let message = error.to_string();
    let is_named = |name: &str| [format!("'{name}'"), format!(".{name}'")].iter().any(|form| message.contains(form));
    let problem = match job_table.target().server_table.table.indexes.iter().find(|index| is_named(&index.name)) {
        Some(index) => format!("has the same {} (unique key {})", index.columns.join(", "), index.name),
        None => format!("has the same value in a unique key ({message})"),
    };
    conflict(archive, job_table, key, &problem)
}

/// The reason for skipping a row in a restore. `problem` describes the conflicting row in the source.
pub fn not_restored(job_table: &JobTable, key: &[u8], problem: &str) -> String {
    let (table, key) = (job_table.name(), job_table.layout.key_text(key));
    format!(
        "row {key} of {table} cannot be restored, because a row in the source {problem}. A restore never overwrites \
         a row, so decide which of the two you want to keep"
    )
}

fn conflict(archive: &Archive, job_table: &JobTable, key: &[u8], problem: &str) -> BatchError {
    if archive.is_source {
        return BatchError::CannotMove(not_restored(job_table, key, problem));
    }
    let (table, key) = (job_table.name(), job_table.layout.key_text(key));
    BatchError::Conflict(format!(
        "row {key} of {table} cannot be copied, because a row in the archive {problem}. An archived row is never \
         overwritten.\n\
         Change the job's filter to exclude this row (or the row that it belongs to), or archive to another schema. \
         You can also keep both rows, with the older one and its related rows in the versions tables. Do that in the \
         config file, beside the job's `root_table`, by adding this to the job:\n\
         on_conflict: keep_both"
    ))
}
