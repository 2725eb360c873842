//! Decides which rows of the archive give way to a batch, and moves them to the versions tables.
//!
//! A copy that `copy-only` made gives way once the source has changed or deleted its row. Any other row may be the only
//! copy of something else, and gives way only under `on_conflict: keep_both`.

use std::collections::HashSet;

use super::Setback;
use super::route::Route;
use super::selection::Selection;
use super::session::Session;
use super::shape::Shape;
use super::trail::{self, Trail};
use super::versions::{self, Reason};
use super::walk::{Harvest, Manner, Walk};
use crate::config::{Mode, OnConflict};
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Lock, Projection, Tuples};
use crate::store::{BatchId, Note};

pub struct Outdated<'a> {
    shape: &'a Shape,
    route: &'a Route,
    on_conflict: OnConflict,
    job_id: i64,
    batch: BatchId,
    roots: Tuples,
    /// The copies that have given way, each with its key and links.
    copies: Vec<(TableId, Tuples)>,
    /// The same for the rows that gave way in a conflict, and the batches that wrote them.
    conflicts: Vec<(TableId, Tuples)>,
    writers: HashSet<Option<BatchId>>,
    pub notes: Vec<Note>,
}

/// A row that does not give way.
pub struct InTheWay {
    pub place: usize,
    pub trail: Trail,
}

impl<'a> Outdated<'a> {
    pub fn new(
        shape: &'a Shape,
        route: &'a Route,
        on_conflict: OnConflict,
        (job_id, batch): (i64, BatchId),
        roots: Tuples,
    ) -> Self {
        let (copies, conflicts, writers, notes) = Default::default();
        Self { shape, route, on_conflict, job_id, batch, roots, copies, conflicts, writers, notes }
    }

    pub fn rows_moved(&self) -> u64 {
        self.notes.iter().map(|note| note.rows).sum()
    }

    /// Moves the rows under these keys out of the way, unless one of them must stay.
    pub async fn clear(
        &mut self,
        to: &mut Session,
        table: TableId,
        keys: &KeySet,
    ) -> Result<Option<InTheWay>, Setback> {
        if self.shape.mode == Mode::Restore {
            return Ok(Some(InTheWay { place: 0, trail: Trail::default() }));
        }
        let rows = self.lock(to, table, keys).await?;
        let trails = self.trails(to, table, keys).await?;
        if self.on_conflict == OnConflict::Stop
            && let Some(place) = trails.iter().position(|trail| !trail.is_provisional())
        {
            return Ok(Some(InTheWay { place, trail: trails[place].clone() }));
        }
        let (mut copies, mut conflicts) = (Tuples::default(), Tuples::default());
        for row in rows.iter() {
            let Some(place) = keys.place(self.shape.members[&table].layout.key(row)) else { continue };
            if trails[place].is_provisional() {
                copies.push(row);
            } else {
                conflicts.push(row);
                self.writers.extend(writers(&trails[place]));
            }
        }
        self.move_out(to, table, &copies, Reason::Changed).await?;
        self.move_out(to, table, &conflicts, Reason::Conflict).await?;
        self.copies.push((table, copies));
        self.conflicts.push((table, conflicts));
        Ok(None)
    }

    /// Once all is copied: moves the rows that the archive still has under the batch's, and that are not the batch's.
    /// A restore would bring them back with a family that they had left. `is_absent` names those of other batches.
    pub async fn sweep(
        &mut self,
        to: &mut Session,
        harvest: &Harvest,
        is_absent: &dyn Fn(TableId, &[u8]) -> bool,
    ) -> Result<(), Setback> {
        if self.shape.mode == Mode::Restore || self.shape.steps.is_empty() {
            return Ok(());
        }
        let mut copies = std::mem::take(&mut self.copies);
        let roots = self.access(ROOT).by_key(Projection::Links, Lock::None);
        copies.push((ROOT, to.all_rows(roots, harvest.root_keys().collect()).await?));
        let is_taken = |table: TableId, key: &[u8]| harvest.keys[table].contains(key) || is_absent(table, key);
        let (conflicts, older) = (std::mem::take(&mut self.conflicts), std::mem::take(&mut self.writers));
        // A row that another batch has archived with another parent belongs to that one too, and stays.
        let went_with_them = |trail: &Trail| writers(trail).all(|batch| older.contains(&batch));
        self.sweep_under(to, conflicts, &is_taken, &went_with_them, Reason::Conflict).await?;
        self.sweep_under(to, copies, &is_taken, &Trail::is_provisional, Reason::Gone).await
    }

    async fn sweep_under(
        &mut self,
        to: &mut Session,
        rows: Vec<(TableId, Tuples)>,
        is_taken: &dyn Fn(TableId, &[u8]) -> bool,
        gives_way: &dyn Fn(&Trail) -> bool,
        reason: Reason,
    ) -> Result<(), Setback> {
        let (shape, selection) = (self.shape, &Selection::new(None, 0));
        let (lock, projection, most_rows) = (Lock::None, Projection::Links, usize::MAX);
        let manner = Manner { shape, selection, lock, projection, most_rows, is_absent: &|_, _| false };
        let found = Walk::among_copies(manner, rows.into_iter()).finish(to).await?;
        for (table, member) in shape.moving() {
            let strays: KeySet = found.keys[table].iter().filter(|key| !is_taken(table, key)).collect();
            let strays: KeySet =
                self.lock(to, table, &strays).await?.iter().map(|row| member.layout.key(row)).collect();
            let trails = self.trails(to, table, &strays).await?;
            let leaving = strays.iter().zip(&trails).filter(|(_, trail)| gives_way(trail)).map(|(key, _)| key);
            self.move_out(to, table, &leaving.collect(), reason).await?;
        }
        Ok(())
    }

    /// The ledger is asked only under this lock, so that it has every batch that relies on one of the rows.
    async fn lock(&self, to: &mut Session, table: TableId, keys: &Tuples) -> Result<Tuples, Setback> {
        to.all_rows(self.access(table).by_key(Projection::Links, Lock::Update), keys.clone()).await
    }

    async fn trails(&self, to: &mut Session, table: TableId, keys: &KeySet) -> Result<Vec<Trail>, Setback> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let near = trail::near(self.shape, self.job_id, self.roots.iter());
        let name = self.shape.members[&table].name();
        let mut trails = trail::trails(to, &self.route.history, name, keys, near.as_ref()).await?;
        // An earlier attempt at this batch has deleted nothing on the strength of the copies that it found.
        for trail in &mut trails {
            trail.copies.retain(|(entry, _)| entry.batch != self.batch || !entry.found);
        }
        Ok(trails)
    }

    async fn move_out(
        &mut self,
        to: &mut Session,
        table: TableId,
        rows: &Tuples,
        reason: Reason,
    ) -> Result<(), Setback> {
        if !rows.is_empty() {
            let member = &self.shape.members[&table];
            let keys = rows.iter().map(|row| member.layout.key(row)).collect();
            versions::move_out(to, (self.route, self.batch), member, &keys, reason).await?.add_to(&mut self.notes);
        }
        Ok(())
    }

    fn access(&self, table: TableId) -> &'a crate::row::Access {
        &self.shape.members[&table].target().placed.access
    }
}

/// The batches that archived a row, or else `None` for one that the ledger does not know.
fn writers(trail: &Trail) -> impl Iterator<Item = Option<BatchId>> {
    let archived = trail.entries().filter(|entry| entry.mode == Mode::Archive).map(|entry| Some(entry.batch));
    archived.chain(trail.copies.is_empty().then_some(None))
}
