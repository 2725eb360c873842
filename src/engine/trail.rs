//! Asks the ledger how single rows came to be in the archive.

use std::rc::Rc;

use super::Setback;
use super::session::Session;
use super::shape::Shape;
use super::walk::Harvest;
use crate::config::Mode;
use crate::graph::TableId;
use crate::row::{KeySet, Mark, Span};
use crate::store::history::{Entry, History, Near, PARTS_AT_A_TIME};

/// What the ledger knows of the row under one key.
#[derive(Clone, Default)]
pub struct Trail {
    /// The batches that wrote or found it since it last left the archive, oldest first, each with the row's mark.
    pub copies: Vec<(Rc<Entry>, Mark)>,
    /// How it last left.
    pub removal: Option<Removal>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Restored,
    MovedToVersions,
}

impl Trail {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.copies.iter().map(|(entry, _)| &**entry)
    }

    /// Whether `copy-only` made it from this source, and no batch has deleted its original on the strength of it.
    pub fn is_provisional(&self) -> bool {
        !self.copies.is_empty()
            && self.entries().all(|entry| entry.mode == Mode::CopyOnly && entry.other_source.is_none())
    }

    /// The other source that it was archived from, or else copied from.
    pub fn other_source(&self) -> Option<&str> {
        let is_archived = self.entries().any(|entry| entry.mode == Mode::Archive);
        let deciding = || self.entries().filter(|entry| entry.mode == Mode::Archive || !is_archived);
        let is_own = deciding().any(|entry| entry.other_source.is_none());
        deciding().next_back().filter(|_| !is_own)?.other_source.as_deref()
    }
}

/// Where to look first for rows under some roots. A row that families share, or one under it, may have gone with any root.
pub fn near<'k>(shape: &Shape, job_id: i64, roots: impl Iterator<Item = &'k [u8]>) -> Option<Near> {
    (!shape.has_shared_rows()).then(|| Near::new(job_id, roots.map(|key| shape.root().layout.key_text(key))))
}

/// The trails of a harvest's rows in one table.
pub async fn of_harvest(
    archive: &mut Session,
    (history, job_id): (&History, i64),
    shape: &Shape,
    harvest: &Harvest,
    table: TableId,
) -> Result<Vec<Trail>, Setback> {
    let near = near(shape, job_id, harvest.root_keys());
    trails(archive, history, shape.members[&table].name(), &harvest.keys[table], near.as_ref()).await
}

/// One for each key. The whole ledger is searched only for the keys that `near` does not explain.
pub async fn trails(
    archive: &mut Session,
    history: &History,
    table: &str,
    keys: &KeySet,
    near: Option<&Near>,
) -> Result<Vec<Trail>, Setback> {
    let mut trails = search(archive, history, table, keys, near).await?;
    if near.is_some() {
        let is_unexplained = |trail: &Trail| trail.copies.is_empty();
        let rest: KeySet =
            keys.iter().zip(&trails).filter(|(_, trail)| is_unexplained(trail)).map(|(key, _)| key).collect();
        let found = search(archive, history, table, &rest, None).await?;
        trails.iter_mut().filter(|trail| is_unexplained(trail)).zip(found).for_each(|(trail, found)| *trail = found);
    }
    Ok(trails)
}

async fn search(
    archive: &mut Session,
    history: &History,
    table: &str,
    keys: &KeySet,
    near: Option<&Near>,
) -> Result<Vec<Trail>, Setback> {
    let (mut trails, span) = (vec![Trail::default(); keys.len()], keys.iter().collect::<Span>());
    if keys.is_empty() {
        return Ok(trails);
    }
    let entries = archive.call(async |connection| history.entries(connection, table, &span, near).await).await?;
    for entries in entries.chunks(PARTS_AT_A_TIME) {
        let shared: Vec<Rc<Entry>> = entries.iter().cloned().map(Rc::new).collect();
        let each = |place: usize, entry: usize, mark| match shared[entry].mode {
            Mode::Restore => trails[place] = Trail { copies: Vec::new(), removal: Some(Removal::Restored) },
            _ => trails[place].copies.push((shared[entry].clone(), mark)),
        };
        archive.call(async |connection| history.search(connection, entries, keys, each).await).await?;
    }
    let moved = |place: usize, after_part: i64| {
        let Trail { copies, removal } = &mut trails[place];
        if copies.first().is_some_and(|(entry, _)| entry.part <= after_part) {
            copies.retain(|(entry, _)| entry.part > after_part);
            *removal = Some(Removal::MovedToVersions);
        }
    };
    archive.call(async |connection| history.search_versions(connection, table, (keys, &span), moved).await).await?;
    Ok(trails)
}
