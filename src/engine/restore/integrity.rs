//! Holds rows to the ledger: one goes back only as it was verified, and only to the source that it came from.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use crate::config::Mode;
use crate::engine::member::Member;
use crate::engine::recover::hashes;
use crate::engine::route::Route;
use crate::engine::session::Session;
use crate::engine::shape::Shape;
use crate::engine::survey::Refusal;
use crate::engine::trail::{self, Trail};
use crate::engine::walk::Harvest;
use crate::engine::{Setback, digested};
use crate::graph::TableId;
use crate::row::{Access, KeySet, Lock, mark_of};
use crate::schema::versions_table;
use crate::store::Note;
use crate::store::history::History;

pub struct Integrity {
    pub history: History,
    job_id: i64,
    /// The source's address and schema.
    source: String,
    accepts_changed: bool,
    /// By layout: how to read its table as it was digested, or why that cannot be done.
    readers: RefCell<HashMap<String, Result<Rc<Access>, String>>>,
}

/// What the ledger makes of one table's rows.
#[derive(Default)]
pub struct Verdict {
    pub refusals: Vec<Refusal>,
    pub notes: Vec<Note>,
    /// Rows that `copy-only` made, and that never left the source by a run that relied on them.
    pub provisional: KeySet,
    /// Rows that are also the only copy of another source's.
    pub shared: KeySet,
}

impl Integrity {
    pub fn new(route: &Route, job_id: i64, accepts_changed: bool) -> Self {
        let (history, source) = (route.history.clone(), route.to.endpoint.place());
        Self { history, job_id, source, accepts_changed, readers: RefCell::default() }
    }

    pub async fn check(
        &self,
        archive: &mut Session,
        shape: &Shape,
        harvest: &Harvest,
        table: TableId,
    ) -> Result<Verdict, Setback> {
        let (member, keys, mut verdict) = (&shape.members[&table], &harvest.keys[table], Verdict::default());
        let trails = trail::of_harvest(archive, (&self.history, self.job_id), shape, harvest, table).await?;
        for (place, (key, trail)) in keys.iter().zip(&trails).enumerate() {
            if let Some(other) = trail.other_source() {
                verdict.refusals.push(Refusal { table, place, reason: other_source("it", other, &self.source) });
            } else if trail.is_provisional() {
                verdict.provisional.insert(key);
            } else if trail.entries().any(|entry| entry.mode == Mode::Archive && entry.other_source.is_some()) {
                verdict.shared.insert(key);
            }
        }
        let name = member.name();
        let mut note = |text, rows: usize| {
            verdict.notes.extend((rows > 0).then_some(Note { text, rows: rows as u64, is_shortfall: false }));
        };
        let versions = versions_table(name);
        note(
            format!("Another source archived the same rows of {name}, so they are also kept in {versions}"),
            verdict.shared.len(),
        );
        let changed = self.changed(archive, member, keys, &trails).await?;
        if self.accepts_changed {
            note(format!("Rows of {name} had changed in the archive, and go back as they are now"), changed.len());
            return Ok(verdict);
        }
        verdict.refusals.extend(changed.into_iter().map(|(place, how)| {
            let key = member.layout.key_text(keys.get(place));
            let reason = format!(
                "row {key} of {name} {how}. Put it back from a backup of the archive, or restore it as it is with \
                 --accept-changed"
            );
            Refusal { table, place, reason }
        }));
        Ok(verdict)
    }

    /// The places of the rows that are not what their latest batch verified, each with what is wrong.
    async fn changed(
        &self,
        archive: &mut Session,
        member: &Member,
        keys: &KeySet,
        trails: &[Trail],
    ) -> Result<Vec<(usize, String)>, Setback> {
        let latest = || trails.iter().enumerate().filter_map(|(place, trail)| Some((place, trail.copies.last()?)));
        let batches = latest().map(|(_, (entry, _))| entry.batch).unique().collect_vec();
        let layouts =
            archive.call(async |connection| self.history.layout_ids(connection, &batches, member.name()).await).await?;
        let mut changed = Vec::new();
        for (layout, rows) in latest().into_group_map_by(|(_, (entry, _))| layouts.get(&entry.batch)) {
            let Some(layout) = layout else { continue };
            let access = match self.reader(archive, member, layout).await? {
                Ok(access) => access,
                Err(why) => {
                    changed.extend(rows.iter().map(|(place, _)| (*place, format!("cannot be verified, since {why}"))));
                    continue;
                }
            };
            let own: KeySet = rows.iter().map(|(place, _)| keys.get(*place)).collect();
            for ((place, (entry, mark)), now) in rows.into_iter().zip(hashes(archive, &access, &own, Lock::None).await?)
            {
                if now.is_none_or(|(hash, _)| mark_of(&hash) != *mark) {
                    changed
                        .push((place, format!("has changed in the archive since batch {} verified it", entry.batch)));
                }
            }
        }
        changed.sort_unstable();
        Ok(changed)
    }

    async fn reader(
        &self,
        archive: &mut Session,
        member: &Member,
        id: &str,
    ) -> Result<Result<Rc<Access>, String>, Setback> {
        if let Some(known) = self.readers.borrow().get(id) {
            return Ok(known.clone());
        }
        let (layout, table) =
            (archive.call(async |connection| self.history.layout(connection, id).await).await?, &member.from.table);
        let access = digested::layout(layout, table).and_then(|layout| {
            Access::new(layout, table, archive.server).map(Rc::new).map_err(|error| error.to_string())
        });
        self.readers.borrow_mut().insert(id.to_owned(), access.clone());
        Ok(access)
    }
}

/// Why `what` is not restored into the source `own`.
pub fn other_source(what: &str, other: &str, own: &str) -> String {
    format!(
        "{what} came from {other}, and the config's source is {own}. Restore with the config of that source. \
         Only if this one has replaced it, run `rowferry adopt-source` with this config"
    )
}
