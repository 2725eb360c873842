//! Decides which existing rows of the archive may make room for a batch, and moves them to the versions tables.
//!
//! A copy that `copy-only` made is moved once the source has changed or deleted its original. Any other row may be the
//! only copy of a different row, so it is moved only with `on_conflict: keep_both`.

use std::collections::HashSet;

use super::versions::{self, VersionReason};
use crate::archive::history::{histories, near};
use crate::archive::{Archive, RowHistory};
use crate::config::{Mode, OnConflict};
use crate::error::BatchError;
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Lock, Lookup, Projection, TableAccess, Tuples};
use crate::session::Session;
use crate::store::{BatchId, JobId, Note};
use crate::tables::{DiscoveredRows, Frontier, ResolvedJob};

pub struct OlderCopies<'a> {
    resolved: &'a ResolvedJob,
    on_conflict: OnConflict,
    job_id: JobId,
    batch: BatchId,
    roots: Tuples,
    /// The outdated `copy-only` copies that have been moved, each with its key and link values.
    copies: Vec<(TableId, Tuples)>,
    /// The rows that have been moved because of a conflict, in the same form.
    conflicts: Vec<(TableId, Tuples)>,
    /// The batches that archived the rows in `conflicts`.
    writers: HashSet<Option<BatchId>>,
    pub notes: Vec<Note>,
}

/// An existing row that may not be moved, so that the new row cannot be written.
pub struct BlockingRow {
    /// Its index in the keys that were passed to [`OlderCopies::make_room`].
    pub position: usize,
    pub row_history: RowHistory,
}

impl<'a> OlderCopies<'a> {
    pub fn new(
        resolved: &'a ResolvedJob,
        on_conflict: OnConflict,
        job_id: JobId,
        batch: BatchId,
        roots: Tuples,
    ) -> Self {
        let (copies, conflicts, writers, notes) = Default::default();
        Self { resolved, on_conflict, job_id, batch, roots, copies, conflicts, writers, notes }
    }

    pub fn rows_moved(&self) -> u64 {
        self.notes.iter().map(|note| note.rows).sum()
    }

    /// Moves the rows with these keys to the versions table. If one of them may not be moved, it moves none and returns
    /// that row.
    pub async fn make_room(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        keys: &KeySet,
    ) -> Result<Option<BlockingRow>, BatchError> {
        if archive.is_source {
            return Ok(Some(BlockingRow { position: 0, row_history: RowHistory::default() }));
        }
        let rows = self.lock(to, table, keys).await?;
        let histories = self.histories(archive, to, table, keys).await?;
        if self.on_conflict == OnConflict::Stop
            && let Some(position) = histories.iter().position(|row_history| !row_history.is_provisional())
        {
            return Ok(Some(BlockingRow { position, row_history: histories[position].clone() }));
        }
        let (mut copies, mut conflicts) = (Tuples::default(), Tuples::default());
        for row in rows.iter() {
            let Some(position) = keys.index_of(self.resolved.tables[&table].layout.key(row)) else { continue };
            if histories[position].is_provisional() {
                copies.push(row);
            } else {
                conflicts.push(row);
                self.writers.extend(writers(&histories[position]));
            }
        }
        self.move_out(archive, to, table, &copies, VersionReason::Changed).await?;
        self.move_out(archive, to, table, &conflicts, VersionReason::Conflict).await?;
        self.copies.push((table, copies));
        self.conflicts.push((table, conflicts));
        Ok(None)
    }

    /// Moves the archived rows that refer to the batch's rows but are not part of the batch. Otherwise a restore would
    /// bring them back with a parent that they no longer belong to. Call it after all rows have been copied.
    /// `is_absent` is true for the rows that belong to other batches.
    pub async fn move_stale(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        discovered: &DiscoveredRows,
        is_absent: &dyn Fn(TableId, &[u8]) -> bool,
    ) -> Result<(), BatchError> {
        if archive.is_source || self.resolved.steps.is_empty() {
            return Ok(());
        }
        let mut copies = std::mem::take(&mut self.copies);
        let roots = self.access(ROOT).by_key(Projection::Links, Lock::None);
        copies.push((ROOT, to.all_rows(roots, discovered.root_keys().collect()).await?));
        let is_in_a_batch = |table: TableId, key: &[u8]| discovered.keys[table].contains(key) || is_absent(table, key);
        let (conflicts, conflict_writers) = (std::mem::take(&mut self.conflicts), std::mem::take(&mut self.writers));
        // A row that another batch has archived with another parent also belongs to that parent, so it is not moved.
        let has_same_writers =
            |row_history: &RowHistory| writers(row_history).all(|batch| conflict_writers.contains(&batch));
        self.move_descendants(archive, to, conflicts, &is_in_a_batch, &has_same_writers, VersionReason::Conflict)
            .await?;
        self.move_descendants(archive, to, copies, &is_in_a_batch, &RowHistory::is_provisional, VersionReason::Gone)
            .await
    }

    async fn move_descendants(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        rows: Vec<(TableId, Tuples)>,
        is_in_a_batch: &dyn Fn(TableId, &[u8]) -> bool,
        may_move: &dyn Fn(&RowHistory) -> bool,
        reason: VersionReason,
    ) -> Result<(), BatchError> {
        let (resolved, found) = (self.resolved, self.descendants(to, rows).await?);
        for (table, job_table) in resolved.moving() {
            let candidates: KeySet = found.keys[table].iter().filter(|key| !is_in_a_batch(table, key)).collect();
            let candidates: KeySet =
                self.lock(to, table, &candidates).await?.iter().map(|row| job_table.layout.key(row)).collect();
            let histories = self.histories(archive, to, table, &candidates).await?;
            let to_move =
                candidates.iter().zip(&histories).filter(|(_, row_history)| may_move(row_history)).map(|(key, _)| key);
            self.move_out(archive, to, table, &to_move.collect(), reason).await?;
        }
        Ok(())
    }

    /// Returns the given rows and all their descendants in the archive. Each given row needs its key and link values.
    async fn descendants(&self, to: &mut Session, rows: Vec<(TableId, Tuples)>) -> Result<DiscoveredRows, BatchError> {
        let (resolved, mut found) = (self.resolved, DiscoveredRows::new(self.resolved));
        rows.iter().for_each(|(table, rows)| drop(found.add(resolved, *table, rows.iter())));
        let mut frontier = Frontier::new(resolved);
        while let Some((step, parents)) = frontier.next(resolved, &found) {
            let child = &resolved.tables[&step.edge.child].target().server_table;
            let index = child.table.lookup_index(&step.edge.foreign_key, step.edge.matches.keys());
            let in_source = resolved.children(step, Projection::Links, Lock::None);
            let lookup = Lookup { access: &child.access, index: index.map(|index| &*index.name), ..in_source };
            let children = to.all_rows(lookup, parents).await.map_err(|error| error.at(&child.table.name))?;
            found.add(resolved, step.edge.child, children.iter());
        }
        Ok(found)
    }

    /// Locks the rows. Their history must be read under this lock, so that it includes every batch that relies on one
    /// of them.
    async fn lock(&self, to: &mut Session, table: TableId, keys: &Tuples) -> Result<Tuples, BatchError> {
        to.all_rows(self.access(table).by_key(Projection::Links, Lock::Update), keys.clone()).await
    }

    async fn histories(
        &self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        keys: &KeySet,
    ) -> Result<Vec<RowHistory>, BatchError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let near = near(self.resolved, self.job_id, self.roots.iter());
        let name = self.resolved.tables[&table].name();
        let mut histories = histories(archive, to, name, keys, near.as_ref()).await?;
        // An earlier attempt at this batch has deleted nothing, so it does not rely on the copies that it found.
        for row_history in &mut histories {
            row_history.copies.retain(|(entry, _)| entry.batch != self.batch || !entry.found);
        }
        Ok(histories)
    }

    async fn move_out(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        rows: &Tuples,
        reason: VersionReason,
    ) -> Result<(), BatchError> {
        if !rows.is_empty() {
            let job_table = &self.resolved.tables[&table];
            let keys = rows.iter().map(|row| job_table.layout.key(row)).collect();
            versions::move_out(archive, to, self.batch, job_table, &keys, reason).await?.add_to(&mut self.notes);
        }
        Ok(())
    }

    fn access(&self, table: TableId) -> &'a TableAccess {
        &self.resolved.tables[&table].target().server_table.access
    }
}

/// Returns the batches that archived a row, or a single `None` if the tracking tables have no record of the row.
fn writers(row_history: &RowHistory) -> impl Iterator<Item = Option<BatchId>> {
    let archived = row_history.entries().filter(|entry| entry.mode == Mode::Archive).map(|entry| Some(entry.batch));
    archived.chain(row_history.copies.is_empty().then_some(None))
}
