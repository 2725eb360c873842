//! A run's work on a pass: recover unfinished batches, scan for roots, and try the skipped roots again.

use std::time::Duration;

use super::control::{Interruption, Signals};
use super::dispatch::{DispatchOptions, Dispatcher, Scanned};
use super::progress::ProgressTracker;
use super::retry::with_retries;
use super::setup::Setup;
use super::spare_session::SpareSession;
use super::start_gate::StartGate;
use super::worker::Workers;
use super::{goarchive, resume, root_list};
use crate::archive::{Archive, WriteOptions};
use crate::engine::batch::{BatchRunner, PlanLimits};
use crate::engine::discover::{Feed, RootSource, scan};
use crate::engine::recovery;
use crate::error::{BatchError, Failure};
use crate::locks::{LockNames, MAX_WORKERS, Slot};
use crate::row::Tuples;
use crate::session::{Role, Session};
use crate::store::JobOnSource;
use crate::store::ledger::UnfinishedBatch;
use crate::store::plans::Usage;
use crate::throttle::Throttle;

/// The roots are counted only after this delay, because a shorter run does not need a progress estimate.
const COUNT_AFTER: Duration = Duration::from_millis(1500);

pub async fn work(
    subject: JobOnSource<'_>,
    setup: &Setup,
    names: &LockNames,
    signals: &Signals<'_>,
    progress: &ProgressTracker<'_>,
) -> Result<(), Interruption> {
    let (JobOnSource { config, job, source }, Setup { route, finder, ledger, guards, .. }) = (subject, setup);
    let write_options = WriteOptions {
        job_id: ledger.job_id,
        check: job.verification.level(),
        on_conflict: job.on_conflict,
        follows_copy_only: setup.follows_copy_only,
    };
    let (archive, delete_size) = (Archive::new(config, Some(source)), job.processing.batch_delete_size);
    let runner =
        BatchRunner { finder, ledger, guards, limits: setup.limits.as_ref(), archive, write_options, delete_size };
    let workers = Workers::new(runner, route, names, signals, progress);
    let spare = SpareSession::new(ledger, &route.tracking, names, signals);
    let mut gate = StartGate::new(Throttle::new(config, job, finder.resolved.mode));
    let result = PassSteps { subject, setup, names, progress, workers: &workers, spare: &spare }.run(&mut gate).await;
    gate.throttle.close().await;
    spare.close().await;

    if progress.progress().rows == 0 && !guards.has_moved_a_batch() {
        return result;
    }
    let confirm = async || guards.after_run(route, &finder.resolved).await;
    match result {
        Ok(()) => with_retries(signals, confirm).await,
        Err(Interruption::Failed(Failure::Unreachable(_) | Failure::ServerChanged(_))) => result,
        // A problem that this check finds matters more than the reason why the run ended. If the check itself fails,
        // the next run repeats it.
        Err(interruption) => Err(match confirm().await {
            Err(found @ (BatchError::CopiesLost(_) | BatchError::Fatal(_))) => found.into(),
            _ => interruption,
        }),
    }
}

struct PassSteps<'a> {
    subject: JobOnSource<'a>,
    setup: &'a Setup,
    names: &'a LockNames,
    progress: &'a ProgressTracker<'a>,
    workers: &'a Workers<'a>,
    spare: &'a SpareSession<'a>,
}

impl PassSteps<'_> {
    async fn run(&self, gate: &mut StartGate) -> Result<(), Interruption> {
        let (spare, resolved) = (self.spare, &self.setup.finder.resolved);
        let layouts: Vec<_> = resolved.moving().map(|(_, job_table)| &*job_table.layout).collect();
        spare.with_ledger(async |ledger, connection| ledger.save_layouts(connection, &layouts).await).await?;
        self.read_plan_usage().await?;
        self.recover(gate).await?;
        self.read_plan_usage().await?;
        let earlier_keys = spare.with_ledger(async |ledger, connection| ledger.latest_keys(connection).await).await?;
        self.move_roots(self.root_source(gate).await?, gate).await?;
        self.retry_skipped(gate).await?;
        goarchive::close_log(spare, &self.setup.route, resolved).await?;
        let checkpoint = self.final_checkpoint(earlier_keys).await?;
        spare.with_ledger(async |ledger, connection| ledger.end_pass(connection, checkpoint.as_deref()).await).await
    }

    /// Reads how many rows the plan's runs have taken so far.
    async fn read_plan_usage(&self) -> Result<(), Interruption> {
        let Some(PlanLimits { plan, usage, .. }) = &self.setup.limits else { return Ok(()) };
        let schema = &self.subject.config.tracking.database;
        usage.replace(
            self.spare.with_ledger(async |_, connection| Usage::read(connection, schema, plan.id).await).await?,
        );
        Ok(())
    }

    async fn recover(&self, gate: &mut StartGate) -> Result<(), Interruption> {
        let Setup { pass, finder, ledger, .. } = self.setup;
        let abandon = async |batch: &UnfinishedBatch| {
            let attempt = async || {
                recovery::abandon(self.subject.config, self.names, ledger, batch, &self.progress.progress()).await
            };
            with_retries(self.spare.signals, attempt).await
        };
        resume::recover_all(self.spare, self.workers, finder.resolved.root(), gate, abandon).await?;
        if pass.server_changed {
            self.spare.with_ledger(async |ledger, connection| ledger.change_server(connection).await).await?;
        }
        Ok(())
    }

    async fn root_source(&self, gate: &mut StartGate) -> Result<RootSource<'_>, Interruption> {
        let (Setup { finder, limits, .. }, checkpoint) = (self.setup, self.setup.pass.checkpoint.as_deref());
        let list = match limits {
            Some(limits) => limits.plan.root_list(&self.subject.config.tracking.database),
            None if finder.filter.reads_other_rows => {
                root_list::read_or_write(self.spare, self.feed(finder.roots_after(None)?), gate).await?
            }
            None => return Ok(finder.roots_after(checkpoint)?),
        };
        let list =
            self.spare.with_ledger(async |_, connection| list.clone().after(connection, checkpoint).await).await?;
        self.progress.set_total(list.roots);
        Ok(RootSource::Listed(list))
    }

    fn feed<'s>(&'s self, source: RootSource<'s>) -> Feed<'s> {
        Feed::new(source, &self.setup.route, &self.setup.finder.resolved.root().layout, Some(self.names))
    }

    async fn move_roots(&self, source: RootSource<'_>, gate: &mut StartGate) -> Result<(), Interruption> {
        let Setup { pass, finder, .. } = self.setup;
        let (scans, workers) = (matches!(source, RootSource::Scan(_)), gate.throttle.max_workers().min(MAX_WORKERS));
        let options = DispatchOptions {
            processing: &self.subject.job.processing,
            one_at_a_time: finder.direction.is_sequential(&finder.resolved),
            keeps_checkpoint: finder.direction.keeps_checkpoint(),
            has_old_checkpoint: pass.checkpoint.is_none(),
        };
        self.spare.close().await;
        let dispatcher = Dispatcher::new(self.feed(source), gate, self.spare, self.progress, options);
        let counting = async {
            if scans && let Err(error) = self.count_roots(&dispatcher).await {
                tracing::debug!("could not count the matching rows of {}: {error}", self.subject.job.root_table);
            }
            std::future::pending().await
        };
        tokio::select! { outcome = self.workers.run(workers, &dispatcher) => outcome, never = counting => never }
    }

    async fn count_roots(&self, dispatcher: &Dispatcher<'_>) -> Result<(), BatchError> {
        let Setup { route, finder, .. } = self.setup;
        tokio::time::sleep(COUNT_AFTER).await;
        // Counting loads the source too, so it waits until batches are allowed to start.
        while dispatcher.scanned.borrow().roots == 0 {
            tokio::time::sleep(COUNT_AFTER).await;
        }
        if self.progress.progress().roots_total.is_none() {
            let mut session = Session::open(&route.from, Role::Scanner, Some((self.names, Slot::Counter))).await?;
            let Scanned { last_key, roots } = dispatcher.scanned.borrow().clone();
            let root = &finder.resolved.root().from.access;
            let rest = scan::count(&mut session, root, &finder.filter, last_key.as_deref()).await?;
            self.progress.set_total(self.progress.progress().roots_total.unwrap_or(roots + rest));
            session.close().await;
        }
        Ok(())
    }

    /// Retries the temporarily skipped roots for as long as their number falls. The row that blocked a root may have
    /// been moved since, and each root that is moved may unblock another.
    async fn retry_skipped(&self, gate: &mut StartGate) -> Result<(), Interruption> {
        let mut previous_count = u64::MAX;
        loop {
            let (skipped, temporary) =
                self.spare.with_ledger(async |ledger, connection| ledger.count_skipped(connection).await).await?;
            self.progress.set_skipped(skipped);
            if temporary == 0 || temporary >= previous_count {
                return Ok(());
            }
            previous_count = temporary;
            self.move_roots(RootSource::Skipped { ledger: &self.setup.ledger, before: i64::MAX }, gate).await?;
        }
    }

    /// Returns the greatest key that the pass has handled. Earlier runs may have completed batches out of order, with
    /// keys greater than any that this run has found.
    async fn final_checkpoint(&self, mut candidates: Vec<String>) -> Result<Option<String>, Interruption> {
        let Setup { pass, route, finder, .. } = self.setup;
        if candidates.is_empty() || !finder.direction.keeps_checkpoint() {
            return Ok(None);
        }
        candidates.extend(self.progress.checkpoint().await.or(pass.checkpoint.clone()));
        let (root, mut keys) = (finder.resolved.root(), Tuples::default());
        candidates.retain(|text| root.layout.parse_key(text, &mut keys).is_ok());
        let greatest =
            self.spare.on(&route.from, async |session| scan::greatest(session, &root.from.access, &keys).await);
        Ok(greatest.await?.map(|index| candidates.swap_remove(index)))
    }
}
