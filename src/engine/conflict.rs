//! What to say when a row is in the way of a copy. Keys and column names are named, never values.

use super::Setback;
use super::member::Member;
use super::trail::Trail;
use crate::config::Mode;
use crate::mysql;

/// `trail` is that of the row in the way.
pub fn different(mode: Mode, member: &Member, key: &[u8], columns: &[String], trail: &Trail) -> Setback {
    let origin = trail.other_source().map(|source| format!(" (it came from another source, {source})"));
    let what = format!("has the same key and other values in {}{}", columns.join(", "), origin.unwrap_or_default());
    conflict(mode, member, key, &what)
}

/// `error` is the server's refusal of a duplicate, which ends with the name of the index.
pub fn clash(mode: Mode, member: &Member, key: &[u8], error: &mysql::Error) -> Setback {
    let message = error.to_string();
    let is_named = |name: &str| [format!("'{name}'"), format!(".{name}'")].iter().any(|form| message.contains(form));
    let what = match member.target().placed.table.indexes.iter().find(|index| is_named(&index.name)) {
        Some(index) => format!("has the same {} (unique key {})", index.columns.join(", "), index.name),
        None => format!("clashes with it: {message}"),
    };
    conflict(mode, member, key, &what)
}

/// Why a root stays in the archive where `what` is said of a row in the source.
pub fn not_restored(member: &Member, key: &[u8], what: &str) -> String {
    let (table, key) = (member.name(), member.layout.key_text(key));
    format!("row {key} of {table} cannot be restored, because a row in the source {what}")
}

fn conflict(mode: Mode, member: &Member, key: &[u8], what: &str) -> Setback {
    if mode == Mode::Restore {
        return Setback::Unfit(not_restored(member, key, what));
    }
    let (table, key) = (member.name(), member.layout.key_text(key));
    Setback::Conflict(format!(
        "row {key} of {table} cannot be copied: a row in the archive {what}, and an archived row is never overwritten.\n\
         Leave this root out of the job's filter, or archive to another schema. Or keep both rows, with the older one and \
         its related rows in the versions tables, by adding this to the job:\n\
         on_conflict: keep_both"
    ))
}
