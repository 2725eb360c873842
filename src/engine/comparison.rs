//! Reads copies back, and compares every byte with what was read from the source. So they have the SHA-256 that the
//! ledger records for those.

use super::Setback;
use super::member::Member;
use super::session::Session;
use crate::row::{KeySet, Lock, Projection, Tuples, read_back};

/// Rows of one table, as the source gave them.
pub struct Comparison<'a> {
    member: &'a Member,
    originals: Tuples,
    keys: KeySet,
}

/// What has been seen of each original's copy.
struct Sightings {
    seen: Vec<bool>,
    /// The first that differs: its place, and the columns.
    different: Option<(usize, Vec<String>)>,
}

impl<'a> Comparison<'a> {
    pub fn new(member: &'a Member, originals: Tuples) -> Self {
        Self { keys: originals.iter().map(|row| member.layout.key(row)).collect(), member, originals }
    }

    pub fn bytes(&self) -> usize {
        self.originals.size()
    }

    /// Of a JSON document, this compares only the text.
    pub async fn together(to: &mut Session, all: Vec<Self>) -> Result<(), Setback> {
        let tables: Vec<_> = all.iter().map(|one| (&one.member.target().placed.access, &*one.keys)).collect();
        let mut sightings: Vec<Sightings> = all.iter().map(Self::sightings).collect();
        let each = |table: usize, copy: &[u8]| all[table].note(copy, &mut sightings[table]);
        to.call(async |connection| read_back(connection, &tables, each).await).await?;
        all.iter().zip(sightings).try_for_each(|(one, sightings)| one.judge(sightings))
    }

    pub async fn with_json_types(self, to: &mut Session) -> Result<(), Setback> {
        let (access, mut sightings) = (&self.member.target().placed.access, self.sightings());
        let each = |_, copy: &[u8]| {
            self.note(copy, &mut sightings);
            Ok(())
        };
        to.each_row(access.by_key(Projection::Rows, Lock::None), &self.keys, each).await?;
        self.judge(sightings)
    }

    fn sightings(&self) -> Sightings {
        Sightings { seen: vec![false; self.originals.len()], different: None }
    }

    fn note(&self, copy: &[u8], sightings: &mut Sightings) {
        let layout = &self.member.layout;
        let Some(place) = self.keys.place(layout.key(copy)) else { return };
        let original = self.originals.get(place);
        sightings.seen[place] = true;
        if copy != original {
            sightings.different.get_or_insert_with(|| (place, layout.differences(original, copy)));
        }
    }

    fn judge(&self, sightings: Sightings) -> Result<(), Setback> {
        let layout = &self.member.layout;
        let (place, what) = match (sightings.different, sightings.seen.iter().position(|seen| !seen)) {
            (Some((place, columns)), _) => (place, format!("differs from the original in {}", columns.join(", "))),
            (None, Some(place)) => (place, format!("is not there under its {}", layout.key_names().join(", "))),
            (None, None) => return Ok(()),
        };
        let (table, key) = (self.member.name(), layout.key_text(layout.key(self.originals.get(place))));
        Err(Setback::Mismatch(format!(
            "verification failed: the copy of row {key} of {table} {what}.\n\
             Look for a trigger, a narrower column, or a proxy that changes what is written."
        )))
    }
}
