//! What differs between moving rows out of the source and moving them back. The batch loop is the same for both.

use async_trait::async_trait;

use super::skip_cause::blocked_reason;
use super::{Discovery, RootSource, Walk, WalkOptions};
use crate::archive;
use crate::config::{Filter, Job, Mode};
use crate::error::{BatchError, SkippedRoot};
use crate::graph::{Graph, ROOT};
use crate::row::{KeySet, Tuples};
use crate::session::Session;
use crate::store::{JobId, Progress};
use crate::tables::{ResolvedJob, joins};

/// [`Archiving`] is one direction, and `restore` has the other.
#[async_trait(?Send)]
pub trait Direction {
    /// The condition that a root row must meet when it is locked.
    fn filter(&self) -> Option<&Filter>;

    /// The root rows that were requested by key or by run. If this is `None`, the root table is scanned.
    fn named_roots(&self) -> Option<RootSource<'static>>;

    /// Reads the job's tables, and anything else that [`Self::discover`] needs. `job_id` is `None` if there are no
    /// tracking tables.
    async fn resolve(
        &mut self,
        job_id: Option<JobId>,
        from: &mut Session,
        to: Option<&mut archive::Connection>,
    ) -> Result<ResolvedJob, BatchError>;

    /// Finds the roots' related rows, and marks the rows that cannot be moved.
    async fn discover<'a>(
        &self,
        from: &mut Session,
        to: Option<&mut archive::Connection>,
        options: WalkOptions<'a>,
        roots: &Tuples,
    ) -> Result<Discovery<'a>, BatchError>;

    /// Whether [`Self::discover`] checks the server that rows are copied to. If so, no row is copied before it has
    /// finished, and a preview cannot simply count the rows.
    fn checks_destination(&self) -> bool;

    /// Whether an interrupted run resumes after its checkpoint. Otherwise it starts again from its first row.
    fn keeps_checkpoint(&self) -> bool;

    /// Whether what a batch takes depends on what earlier batches took, so that only one may run at a time.
    fn is_sequential(&self, resolved: &ResolvedJob) -> bool;

    /// How a user of the dashboard or the API resumes a run that was stopped, as the start of a sentence.
    fn how_to_resume(&self) -> &'static str;

    /// Describes what a finished run has left undone, if that makes the run incomplete.
    fn shortfall(&self, progress: &Progress, resumed: bool) -> Option<String>;
}

/// The direction of `archive`, `copy-only` and `purge`.
pub struct Archiving {
    mode: Mode,
    graph: Graph,
    filter: Filter,
}

impl Archiving {
    pub fn new(job: &Job, mode: Mode) -> Self {
        Self { mode, graph: Graph::new(job), filter: job.filter.clone() }
    }
}

#[async_trait(?Send)]
impl Direction for Archiving {
    fn filter(&self) -> Option<&Filter> {
        Some(&self.filter)
    }

    fn named_roots(&self) -> Option<RootSource<'static>> {
        None
    }

    async fn resolve(
        &mut self,
        _: Option<JobId>,
        from: &mut Session,
        to: Option<&mut archive::Connection>,
    ) -> Result<ResolvedJob, BatchError> {
        let targets = async |tables: &[&str]| match to.filter(|_| self.mode.copies()) {
            Some(to) => to.describe(tables).await,
            None => Ok(Vec::new()),
        };
        ResolvedJob::load(self.mode, self.graph.clone(), from, targets).await
    }

    async fn discover<'a>(
        &self,
        from: &mut Session,
        _: Option<&mut archive::Connection>,
        options: WalkOptions<'a>,
        roots: &Tuples,
    ) -> Result<Discovery<'a>, BatchError> {
        skip_blocked_roots(from, options, roots).await?;
        Ok(Discovery::new(options.resolved, Walk::start(from, options, roots).await?.finish(from).await?))
    }

    fn checks_destination(&self) -> bool {
        false
    }

    fn keeps_checkpoint(&self) -> bool {
        true
    }

    fn is_sequential(&self, _: &ResolvedJob) -> bool {
        false
    }

    fn how_to_resume(&self) -> &'static str {
        "Start the job again"
    }

    fn shortfall(&self, _: &Progress, _: bool) -> Option<String> {
        None
    }
}

/// Skips the roots that are directly blocked by a table that the job never moves, before the batch spends a walk on
/// them. The links are read again under the locks, so this costs one extra query in a batch that has no blocked root.
async fn skip_blocked_roots(session: &mut Session, options: WalkOptions<'_>, roots: &Tuples) -> Result<(), BatchError> {
    let WalkOptions { resolved, filter, .. } = options;
    let (mut seen, mut skipped) = (KeySet::default(), Vec::new());
    for step in
        resolved.steps.iter().filter(|step| step.edge.parent == ROOT && !resolved.graph.tables[step.edge.child].moves)
    {
        // Under some collations the server returns keys that are spelled differently, so only the requested keys count.
        let found: KeySet = joins::with_children(session, resolved, step, roots).await?.iter().collect();
        let blocked = roots.iter().filter(|key| found.contains(key)).collect();
        let blocked = filter.matching(session, &resolved.root().from.access, &blocked).await?;
        let new = blocked.iter().filter(|key| !options.is_absent(ROOT, key) && seen.insert(key));
        skipped.extend(new.map(|key| SkippedRoot {
            key: key.to_vec(),
            reason: blocked_reason(resolved, step),
            transient: true,
        }));
    }
    if skipped.is_empty() { Ok(()) } else { Err(BatchError::Skip(skipped)) }
}
