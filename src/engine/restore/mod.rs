//! What a restore finds out about a batch's rows before it writes any. Its preview finds out the same.

mod displaced;
mod former;
mod integrity;
mod obstacles;

use itertools::Itertools;

use super::route::Route;
use super::session::Session;
use super::shape::Shape;
use super::survey::Discovery;
use super::trail::{Removal, trails};
use super::versions::{self, Reason};
use super::walk::{Harvest, Manner};
use super::{Hold, Setback};
use crate::graph::{ROOT, TableId};
use crate::mysql::ident;
use crate::row::{KeySet, Lock, Lookup, Projection, Tuples};
use crate::schema::versions_table;
use crate::store::history::History;
use crate::store::{BatchId, Note, RestoreSelection, RunOptions};
use displaced::Displaced;
use former::FormerRelations;
use integrity::Integrity;
pub use integrity::other_source;
use obstacles::Obstacles;

pub struct RestoreChecks {
    /// `None` where the tracking tables do not know the job.
    integrity: Option<Integrity>,
    former: FormerRelations,
    displaced: Displaced,
    obstacles: Obstacles,
    /// Whether each root was asked for by its key, so that it is missed if it is not there.
    names_roots: bool,
}

/// What does not go back to the source with a batch.
#[derive(Default)]
pub struct Leftovers {
    pub notes: Vec<Note>,
    /// Rows that are to be kept as versions.
    rows: Vec<(TableId, Tuples)>,
}

impl RestoreChecks {
    pub async fn load(
        shape: &mut Shape,
        route: &Route,
        job_id: Option<i64>,
        options: &RunOptions,
        archive: &mut Session,
        source: &mut Session,
    ) -> Result<Self, Setback> {
        let (former, displaced) = match job_id {
            Some(job_id) => (
                FormerRelations::load(shape, route, job_id, archive, source).await?,
                Displaced::load(archive, shape, &route.history).await?,
            ),
            None => Default::default(),
        };
        Ok(Self {
            integrity: job_id.map(|job_id| Integrity::new(route, job_id, options.accept_changed)),
            obstacles: Obstacles::load(shape, route, source).await?,
            names_roots: !matches!(options.restore, Some(RestoreSelection::Where(_))),
            former,
            displaced,
        })
    }

    pub fn history(&self) -> Option<&History> {
        self.integrity.as_ref().map(|integrity| &integrity.history)
    }

    /// Refuses the rows that cannot go back. Fails with [`Setback::Holds`] for roots that are not in the archive.
    pub async fn inspect(
        &self,
        archive: &mut Session,
        source: &mut Session,
        manner: Manner<'_>,
        roots: &Tuples,
        discovery: &mut Discovery<'_>,
    ) -> Result<Leftovers, Setback> {
        let (shape, harvest) = (manner.shape, &discovery.harvest);
        self.hold_missing_roots(archive, source, manner, roots, harvest).await?;
        let (mut leftovers, mut refusals) = (Leftovers::default(), Vec::new());
        for table in shape.graph.copy_order().filter(|&table| !harvest.keys[table].is_empty()) {
            let mut verdict = integrity::Verdict::default();
            if let Some(integrity) = &self.integrity {
                verdict = source.beside(async |_| Ok(()), integrity.check(archive, shape, harvest, table)).await?.1;
            }
            refusals.append(&mut verdict.refusals);
            let rows = (table, &harvest.keys[table], &verdict.provisional);
            refusals.extend(self.obstacles.find(archive, source, shape, rows, &mut verdict.notes).await?);
            leftovers.notes.append(&mut verdict.notes);
            leftovers.add(archive, shape, table, &harvest.keys[table], verdict.shared).await?;
        }
        refusals.extend(self.former.find(archive, shape, harvest, &mut leftovers.notes).await?);
        if let Some(history) = self.history() {
            leftovers.notes.extend(self.displaced.notes(archive, shape, history, harvest).await?);
        }
        discovery.refuse(refusals);
        Ok(leftovers)
    }

    /// A root that an earlier restore has put back is no loss.
    async fn hold_missing_roots(
        &self,
        archive: &mut Session,
        source: &mut Session,
        manner: Manner<'_>,
        roots: &Tuples,
        harvest: &Harvest,
    ) -> Result<(), Setback> {
        let is_missing = |key: &&[u8]| !harvest.keys[ROOT].contains(key) && !(manner.is_absent)(ROOT, key);
        let missing: KeySet = roots.iter().filter(|_| self.names_roots).filter(is_missing).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let root = manner.shape.root();
        let live = source.present(root.target().placed.access.by_key(Projection::Links, Lock::None), &missing).await?;
        let (live, mut restored) = (live.iter().collect::<KeySet>(), vec![false; missing.len()]);
        if let Some(integrity) = &self.integrity {
            let trails = trails(archive, &integrity.history, root.name(), &missing, None).await?;
            restored = trails
                .iter()
                .map(|trail| trail.copies.is_empty() && trail.removal == Some(Removal::Restored))
                .collect();
        }
        let hold = |(key, restored): (&[u8], bool)| {
            let reason = match (live.contains(key), restored) {
                (true, true) => return None,
                (true, false) => "it is not in the archive, and the source has a row with its key",
                (false, true) => "it was restored before, and has left the source again since",
                (false, false) => "it is in neither the archive nor the source",
            };
            Some(Hold { key: key.to_vec(), reason: reason.to_owned(), transient: false })
        };
        let holds = missing.iter().zip(restored).filter_map(hold).collect_vec();
        if holds.is_empty() { Ok(()) } else { Err(Setback::Holds(holds)) }
    }
}

impl Leftovers {
    /// Notes the rows that have a value in a column which the source lacks, beside those that `shared` has already.
    async fn add(
        &mut self,
        archive: &mut Session,
        shape: &Shape,
        table: TableId,
        keys: &KeySet,
        mut shared: KeySet,
    ) -> Result<(), Setback> {
        let member = &shape.members[&table];
        let lacking = member.from.table.columns.iter().filter(|column| !column.generated);
        for column in lacking.filter(|column| member.target().placed.table.column(&column.name).is_none()) {
            let has_value = format!("{} IS NOT NULL", ident(&column.name));
            let lookup = Lookup { and: Some(&has_value), ..member.from.access.by_key(Projection::Links, Lock::None) };
            let rows = archive.present(lookup, keys).await?;
            if !rows.is_empty() {
                let (table, versions) = (member.name(), versions_table(member.name()));
                let text = format!(
                    "{table}.{} is not in the source, so its values cannot be restored. They are kept in {versions}",
                    column.name
                );
                self.notes.push(Note { text, rows: rows.len() as u64, is_shortfall: false });
                shared.extend(rows.iter());
            }
        }
        self.rows.extend((!shared.is_empty()).then(|| (table, Tuples::clone(&shared))));
        Ok(())
    }

    /// Writes the versions, in the transaction that deletes their rows from the archive.
    pub async fn keep(
        self,
        archive: &mut Session,
        batch: (&Route, BatchId),
        shape: &Shape,
    ) -> Result<Vec<Note>, Setback> {
        for (table, keys) in &self.rows {
            versions::keep(archive, batch, &shape.members[table].from, keys, Reason::Restored).await?;
        }
        Ok(self.notes)
    }
}
