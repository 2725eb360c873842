//! What to say when a row is in the way of a copy. Keys and column names are named, never values.

use super::Setback;
use super::member::Member;
use crate::config::Mode;
use crate::mysql;

pub fn different(mode: Mode, member: &Member, ours: &[u8], theirs: &[u8]) -> Setback {
    let columns = member.layout.differences(ours, theirs).join(", ");
    conflict(mode, member, ours, &format!("has the same key and other values in {columns}"))
}

/// `error` is the server's refusal of a duplicate, which ends with the name of the index.
pub fn clash(mode: Mode, member: &Member, ours: &[u8], error: &mysql::Error) -> Setback {
    let message = error.to_string();
    let is_named = |name: &str| [format!("'{name}'"), format!(".{name}'")].iter().any(|form| message.contains(form));
    let what = match member.target().placed.table.indexes.iter().find(|index| is_named(&index.name)) {
        Some(index) => format!("has the same {} (unique key {})", index.columns.join(", "), index.name),
        None => format!("clashes with it: {message}"),
    };
    conflict(mode, member, ours, &what)
}

fn conflict(mode: Mode, member: &Member, row: &[u8], what: &str) -> Setback {
    let (table, key) = (member.name(), member.layout.key_text(member.layout.key(row)));
    Setback::Conflict(match mode {
        Mode::Restore => format!(
            "row {key} of {table} cannot be restored: a row in the source {what}, and a source row is never overwritten.\n\
             Change or delete one of the two rows yourself, or leave this root out."
        ),
        _ => format!(
            "row {key} of {table} cannot be copied: a row in the archive {what}, and an archived row is never overwritten.\n\
             The ways out:\n\
             - if the archived row is an outdated copy, delete it from the archive;\n\
             - if it is another row, move it aside, drop the archive's extra unique key, or archive to a new schema;\n\
             - or leave this root out of the job's filter."
        ),
    })
}
