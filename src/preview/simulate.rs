//! Simulates a scan. It deletes nothing, but remembers which rows it would have deleted.

use super::join_counts::JoinCounter;
use super::row_stats::RowStats;
use super::shared_counts::SharedCounts;
use super::{Preview, SkipReason, TablePreview};
use crate::archive;
use crate::config::{Job, Mode};
use crate::engine::discover::{
    MAX_BATCH_ROWS, OrderedRows, PendingRoots, RETRY_BATCH_ROOTS, RootFilter, RowFinder, Splitter,
};
use crate::error::{BatchError, SkippedRoot};
use crate::graph::{ROOT, TableId};
use crate::row::{Lock, Projection, Tuples};
use crate::session::{Role, Session, Side};
use crate::tables::DiscoveredRows;

/// How many root keys are listed for each reason for skipping.
const MAX_EXAMPLE_KEYS: usize = 5;
/// A reason that names a row is different for every root row. After this many reasons, the rest are counted together.
const MAX_REASONS: usize = 20;

pub struct Simulation<'a> {
    finder: &'a RowFinder,
    side: &'a Side,
    pub session: Session,
    /// Large tables are counted on two connections.
    second_session: Option<Session>,
    destination: Option<archive::Connection>,
    /// This is set if the server can count the rows with joins.
    counter: Option<JoinCounter<'a>>,
    side_effects: SideEffects,
    /// The root rows that were skipped for a reason that may be temporary, and the index of each one's reason in
    /// `preview.held`.
    to_retry: (Tuples, Vec<u32>),
    batch_roots: usize,
    pub preview: Preview,
    /// This is set when the preview is for a plan.
    pub stats: Option<RowStats>,
}

/// What a preview counts beside the rows themselves.
enum SideEffects {
    /// The rows that would be moved although they also belong to a root row that would not.
    SharedRows(SharedCounts),
    /// In a restore, the root rows that the job's own filter would select again.
    MatchingAgain(RootFilter),
}

impl<'a> Simulation<'a> {
    pub fn new(
        job: &Job,
        finder: &'a RowFinder,
        clock: i64,
        side: &'a Side,
        session: Session,
        destination: Option<archive::Connection>,
    ) -> Self {
        let tables =
            finder.resolved.moving().map(|(_, table)| TablePreview { table: table.name().to_owned(), rows: 0 });
        let (side_effects, matching_again) = match finder.resolved.mode {
            Mode::Restore => (SideEffects::MatchingAgain(RootFilter::new(Some(&job.filter), clock)), Some(0)),
            _ => (SideEffects::SharedRows(SharedCounts::default()), None),
        };
        Self {
            finder,
            side,
            session,
            second_session: None,
            destination,
            counter: finder.is_simple().then(|| JoinCounter::of(&finder.resolved)).flatten(),
            side_effects,
            to_retry: Default::default(),
            batch_roots: 1000,
            preview: Preview { clock, tables: tables.collect(), matching_again, ..Preview::default() },
            stats: None,
        }
    }

    /// Counts one batch from the start of `roots`, and returns how many root rows it used.
    pub async fn count_batch<'k>(&mut self, roots: impl Iterator<Item = &'k [u8]>) -> Result<usize, BatchError> {
        let (roots, before) = (roots.take(self.batch_roots).collect::<Tuples>(), self.preview.rows());
        let taken = roots.len();
        match self.counter {
            Some(_) => self.count_by_joins(roots).await?,
            None => self.walk(roots).await?,
        }
        let rows = (self.preview.rows() - before).max(1) as usize;
        self.batch_roots = (taken * MAX_BATCH_ROWS / 2 / rows).clamp(1, RETRY_BATCH_ROOTS.min(4 * self.batch_roots));
        Ok(taken)
    }

    /// Tries the skipped root rows again, because the rows that blocked them may have been moved by a later batch.
    /// Returns whether another round is worthwhile: some rows were unblocked, and others are still skipped.
    pub async fn retry_skipped(&mut self) -> Result<bool, BatchError> {
        let (keys, mut reasons) = std::mem::take(&mut self.to_retry);
        reasons.iter().for_each(|&reason| self.preview.held[reason as usize].roots -= 1);
        reasons.sort_unstable();
        reasons.dedup();
        reasons.iter().for_each(|&reason| self.preview.held[reason as usize].examples.clear());
        self.retry(&keys).await?;
        Ok((1..keys.len()).contains(&self.to_retry.0.len()))
    }

    /// Tries the given skipped root rows again, starting with the last.
    pub async fn retry(&mut self, keys: &Tuples) -> Result<(), BatchError> {
        for end in (1..=keys.len()).rev().step_by(RETRY_BATCH_ROOTS) {
            self.walk(keys.range(end.saturating_sub(RETRY_BATCH_ROOTS)..end).rev().collect()).await?;
        }
        Ok(())
    }

    pub async fn finish(self) -> Preview {
        let Self { mut preview, finder, side_effects, session, second_session, destination, .. } = self;
        for session in [session].into_iter().chain(second_session) {
            session.close().await;
        }
        if let Some(destination) = destination {
            destination.close().await;
        }
        if let SideEffects::SharedRows(counts) = side_effects {
            preview.pulled = counts.finish(&finder.resolved);
        }
        preview.held.retain(|entry| entry.roots > 0);
        preview
    }

    async fn count_by_joins(&mut self, mut roots: Tuples) -> Result<(), BatchError> {
        let (counter, max_rows) =
            (self.counter.take().expect("the caller has checked that there is a counter"), self.finder.max_family_rows);
        if self.second_session.is_none() && self.preview.rows() > 0 && self.finder.resolved.tables.len() > 1 {
            self.second_session = Some(Session::open(self.side, Role::Scanner, None).await?);
        }
        let count = loop {
            let sessions = [&mut self.session].into_iter().chain(&mut self.second_session);
            let count = counter.count(sessions, &roots, self.stats.is_some()).await?;
            if count.family_sizes.iter().all(|&size| size <= max_rows) {
                break count;
            }
            let mut within_limit = Tuples::default();
            for (key, &size) in roots.iter().zip(&count.family_sizes) {
                if size <= max_rows { within_limit.push(key) } else { self.skip(SkippedRoot::too_large(key, max_rows)) }
            }
            roots = within_limit;
        };
        self.add(roots.len(), |table| count.rows[table]);
        if let Some(stats) = &mut self.stats {
            stats.add(&count.bytes, roots.iter().zip(count.family_sizes));
            stats.existing_copies.compare_by_joins(&mut self.session, &counter, &roots).await?;
        }
        self.counter = Some(counter);
        Ok(())
    }

    /// Finds the rows as a run does.
    async fn walk(&mut self, roots: Tuples) -> Result<(), BatchError> {
        let mut splitter = Splitter { pending: vec![PendingRoots::new(roots)], ..Splitter::default() };
        while let Some(mut batch) = splitter.pending.pop() {
            let rows = loop {
                match self.discover(&batch.keys).await {
                    Ok(rows) => break rows,
                    Err(error) => splitter.shrink(&mut batch, error)?,
                }
            };
            splitter.skipped.drain(..).for_each(|root| self.skip(root));
            self.count_discovered(&batch.keys, &rows).await?;
        }
        Ok(())
    }

    async fn discover(&mut self, roots: &Tuples) -> Result<OrderedRows, BatchError> {
        let projection = if self.stats.is_some() { Projection::Sizes } else { Projection::Links };
        let (finder, options) = (self.finder, self.finder.walk_options(roots, Lock::None, projection));
        let mut discovery =
            finder.direction.discover(&mut self.session, self.destination.as_mut(), options, roots).await?;
        let notes = std::mem::take(&mut discovery.notes);
        let rows = discovery.order(&mut self.session, options, finder.max_family_rows).await?;
        notes.into_iter().for_each(|note| note.add_to(&mut self.preview.notes));
        Ok(rows)
    }

    async fn count_discovered(&mut self, roots: &Tuples, rows: &OrderedRows) -> Result<(), BatchError> {
        let (RowFinder { resolved, absent, .. }, discovered) = (self.finder, &rows.discovered);
        self.add(discovered.roots, |table| discovered.keys[table].len() as u64);
        absent.add(resolved, discovered);
        if let Some(stats) = &mut self.stats {
            let size = |key| Some((key, *rows.family_sizes.get(discovered.keys[ROOT].index_of(key)?)?));
            stats.add(&discovered.bytes, roots.iter().filter_map(size));
            stats.existing_copies.compare_discovered(&mut self.session, discovered).await?;
        }
        self.count_side_effects(discovered).await
    }

    async fn count_side_effects(&mut self, discovered: &DiscoveredRows) -> Result<(), BatchError> {
        let RowFinder { resolved, filter, absent, .. } = self.finder;
        let job_filter = match &mut self.side_effects {
            SideEffects::SharedRows(counts) => {
                return counts.add(&mut self.session, resolved, filter, discovered).await;
            }
            SideEffects::MatchingAgain(job_filter) => job_filter,
        };
        // A parent that has been restored no longer keeps a shared row in the archive.
        for step in resolved.steps.iter().filter(|step| resolved.is_shared(step.edge.child)) {
            discovered.keys[step.edge.parent].iter().for_each(|key| absent.insert(step.edge.parent, key));
        }
        if let Some(count) = self.preview.matching_again {
            let roots = discovered.root_keys().collect();
            let matching = job_filter.matching(&mut self.session, &resolved.root().from.access, &roots).await;
            self.preview.matching_again = matching.as_ref().ok().map(|matching| count + matching.len() as u64);
            if matching.is_err() {
                self.session.execute(&job_filter.setting.leave).await?;
            }
        }
        Ok(())
    }

    fn add(&mut self, roots: usize, rows: impl Fn(TableId) -> u64) {
        self.preview.roots += roots as u64;
        for (counted, table) in self.preview.tables.iter_mut().zip(self.finder.resolved.graph.copy_order()) {
            counted.rows += rows(table);
        }
    }

    fn skip(&mut self, mut skip: SkippedRoot) {
        let reasons = &mut self.preview.held;
        if reasons.len() >= MAX_REASONS && !reasons.iter().any(|entry| entry.reason == skip.reason) {
            skip.reason =
                "there are too many different reasons to show here. The run lists the reason for each row".to_owned();
        }
        let index = reasons.iter().position(|entry| entry.reason == skip.reason).unwrap_or_else(|| {
            reasons.push(SkipReason { reason: skip.reason, roots: 0, examples: Vec::new() });
            reasons.len() - 1
        });
        let entry = &mut reasons[index];
        entry.roots += 1;
        entry.examples.extend(
            (entry.examples.len() < MAX_EXAMPLE_KEYS).then(|| self.finder.resolved.root().layout.key_text(&skip.key)),
        );
        if skip.transient {
            self.to_retry.0.push(&skip.key);
            self.to_retry.1.push(index as u32);
        }
    }
}
