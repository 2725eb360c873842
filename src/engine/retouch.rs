//! A source's INSERT trigger often stamps the time on a row. In a restore the row is not new, so what the trigger
//! changed is put back before the row is verified and committed.

use itertools::Itertools;

use super::Setback;
use super::member::Member;
use super::session::Session;
use crate::mysql::ErrorClass;
use crate::row::{KeySet, Lock, Projection, Ranges, values};
use crate::schema::Kind;

/// How many rows may be inserted before they are put right. Stamped alike, two of them could clash on a unique key.
pub fn rows_at_a_time(member: &Member) -> usize {
    let target = member.target();
    let unique_keys = target.placed.table.indexes.iter().filter(|index| index.unique).count();
    if target.has_triggers && unique_keys > 1 { 1 } else { usize::MAX }
}

/// `rows` are those that the open transaction has just inserted, so no row of the application's is touched.
pub async fn undo_triggers(to: &mut Session, member: &Member, rows: &[&[u8]]) -> Result<(), Setback> {
    let (layout, access) = (&member.layout, &member.target().placed.access);
    let keys: KeySet = rows.iter().map(|row| layout.key(row)).collect();
    let mut updates = Vec::new();
    let compare = |place: usize, stored: &[u8]| {
        if rows[place] != stored {
            updates.extend(update(member, rows[place], stored));
        }
        Ok(())
    };
    to.each_row(access.by_key(Projection::Rows, Lock::None), &keys, compare).await?;
    for (request, _) in to.server.requests(updates.into_iter()) {
        match to.execute(request).await {
            Err(Setback::Database { error, .. }) if error.class == ErrorClass::Denied => {
                return Err(Setback::Fatal(format!(
                    "a trigger on {0} changed a restored row, and the account may not put it right: grant it UPDATE on {0}",
                    member.name()
                )));
            }
            Err(Setback::Database { error, .. }) if error.class == ErrorClass::Duplicate => {
                return Err(Setback::Unfit(format!(
                    "a row of {} clashes with one in the source: {error}",
                    member.name()
                )));
            }
            answer => answer?,
        };
    }
    Ok(())
}

fn update(member: &Member, row: &[u8], stored: &[u8]) -> Option<String> {
    let (layout, access) = (&member.layout, &member.target().placed.access);
    let fields = layout.fields.iter().zip(values(row).zip(values(stored))).skip(layout.key_width);
    // A time that the UPDATE does not name may be stamped by ON UPDATE.
    let wanted = fields.filter(|(field, (own, now))| {
        !field.computed && (own != now || matches!(field.kind, Kind::Date | Kind::Timestamp))
    });
    let changes = wanted.map(|(field, (value, _))| {
        let mut sql = format!("{} = ", field.column(""));
        field.push_literal(value, &mut sql);
        sql
    });
    let changes = Some(changes.format(", ").to_string()).filter(|changes| !changes.is_empty())?;
    let key = access.key_matcher(Ranges::Never).conditions(std::iter::once(layout.key(row))).pop()?;
    Some(format!("UPDATE {} SET {changes} WHERE {}", access.through_key(), key.sql))
}
