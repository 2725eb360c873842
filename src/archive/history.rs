//! Looks up in the tracking tables how individual rows came to be in the archive.

use std::rc::Rc;

use super::Archive;
use crate::config::Mode;
use crate::error::BatchError;
use crate::row::{KeyBounds, KeySet, ShortHash};
use crate::session::Session;
use crate::store::JobId;
use crate::store::ledger::{Entry, KEY_LISTS_PER_REQUEST, RootKeyRange};
use crate::tables::ResolvedJob;

/// What the tracking tables record about the row with one key.
#[derive(Clone, Default)]
pub struct RowHistory {
    /// The batches that wrote the row, or found it already there, since it last left the archive. They are oldest
    /// first, and each comes with the checksum that it recorded for the row.
    pub copies: Vec<(Rc<Entry>, ShortHash)>,
    /// How the row last left the archive's table, if it ever did.
    pub removal: Option<Removal>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Restored,
    MovedToVersions,
}

impl RowHistory {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.copies.iter().map(|(entry, _)| &**entry)
    }

    /// Whether only `copy-only` runs of this source have copied the row, so that no `archive` batch has relied on the
    /// copy to delete the original.
    pub fn is_provisional(&self) -> bool {
        !self.copies.is_empty()
            && self.entries().all(|entry| entry.mode == Mode::CopyOnly && entry.other_source.is_none())
    }

    /// Returns the source that the row came from, unless it also came from the config's source. If any `archive` batch
    /// has the row, only those batches count. Otherwise `copy-only` batches count.
    pub fn other_source(&self) -> Option<&str> {
        let is_archived = self.entries().any(|entry| entry.mode == Mode::Archive);
        let deciding = || self.entries().filter(|entry| entry.mode == Mode::Archive || !is_archived);
        let is_from_this_source = deciding().any(|entry| entry.other_source.is_none());
        deciding().next_back().filter(|_| !is_from_this_source)?.other_source.as_deref()
    }
}

/// Says which batches to search first for the related rows of some root rows. Returns `None` if the job has shared
/// rows, because a shared row, or a row under it, may have been archived with any root row.
pub fn near<'k>(resolved: &ResolvedJob, job_id: JobId, roots: impl Iterator<Item = &'k [u8]>) -> Option<RootKeyRange> {
    (!resolved.has_shared_rows())
        .then(|| RootKeyRange::new(job_id, roots.map(|key| resolved.root().layout.key_text(key))))
}

/// Returns one history for each key. All batches are searched only for the keys that were not found through `near`.
pub(super) async fn histories(
    archive: &Archive,
    session: &mut Session,
    table: &str,
    keys: &KeySet,
    near: Option<&RootKeyRange>,
) -> Result<Vec<RowHistory>, BatchError> {
    let mut histories = search(archive, session, table, keys, near).await?;
    if near.is_some() {
        let is_unexplained = |row_history: &RowHistory| row_history.copies.is_empty();
        let unexplained_keys: KeySet = keys
            .iter()
            .zip(&histories)
            .filter(|(_, row_history)| is_unexplained(row_history))
            .map(|(key, _)| key)
            .collect();
        let found = search(archive, session, table, &unexplained_keys, None).await?;
        histories
            .iter_mut()
            .filter(|row_history| is_unexplained(row_history))
            .zip(found)
            .for_each(|(row_history, found)| *row_history = found);
    }
    Ok(histories)
}

async fn search(
    archive: &Archive,
    session: &mut Session,
    table: &str,
    keys: &KeySet,
    near: Option<&RootKeyRange>,
) -> Result<Vec<RowHistory>, BatchError> {
    let (mut histories, bounds) = (vec![RowHistory::default(); keys.len()], keys.iter().collect::<KeyBounds>());
    if keys.is_empty() {
        return Ok(histories);
    }
    let entries = archive
        .with_history(session, async |history, connection| history.entries(connection, table, &bounds, near).await)
        .await?;
    for entries in entries.chunks(KEY_LISTS_PER_REQUEST) {
        let shared: Vec<Rc<Entry>> = entries.iter().cloned().map(Rc::new).collect();
        let each = |index: usize, entry: usize, checksum| match shared[entry].mode {
            Mode::Restore => histories[index] = RowHistory { copies: Vec::new(), removal: Some(Removal::Restored) },
            _ => histories[index].copies.push((shared[entry].clone(), checksum)),
        };
        archive
            .with_history(session, async |history, connection| history.search(connection, entries, keys, each).await)
            .await?;
    }
    let on_moved = |index: usize, after_part: i64| {
        let RowHistory { copies, removal } = &mut histories[index];
        if copies.first().is_some_and(|(entry, _)| entry.part <= after_part) {
            copies.retain(|(entry, _)| entry.part > after_part);
            *removal = Some(Removal::MovedToVersions);
        }
    };
    archive
        .with_history(session, async |history, connection| {
            history.search_versions(connection, table, keys, &bounds, on_moved).await
        })
        .await?;
    Ok(histories)
}
