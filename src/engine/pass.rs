//! A run's work on a pass: settle what is unfinished, sweep the roots, and look again at those held back.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join_all;

use super::allowance::Allowance;
use super::control::Signals;
use super::dispatch::Dispatcher;
use super::feed::Source;
use super::gate::Gate;
use super::recent_copies::RecentCopies;
use super::restore::RestoreChecks;
use super::retry::persist;
use super::route::Route;
use super::scan::{self, Scanner};
use super::selection::Selection;
use super::session::{Role, Session, Side};
use super::shape::Shape;
use super::tracker::Tracker;
use super::walk::Absent;
use super::watch::Watch;
use super::worker::Worker;
use super::{Failure, Halt, Setback, inherit, listing, unfinished};
use crate::config::{Config, Job, Mode};
use crate::mysql::{self, Connection};
use crate::row::Tuples;
use crate::store::locks::{MOST_WORKERS, Names, Slot};
use crate::store::plans::Usage;
use crate::store::{self, Ledger, RootList, Run, sources};
use crate::throttle::Throttle;

/// A run that ends sooner is not worth a count of its roots.
const COUNT_AFTER: Duration = Duration::from_millis(1500);

/// What a run's workers share. None of it changes what a batch takes, once the pass has begun.
pub struct Pass<'a> {
    pub config: &'a Config,
    pub job: &'a Job,
    pub source: &'a sources::Source,
    pub run: &'a Run,
    pub names: &'a Names,
    pub signals: &'a Signals<'a>,
    /// How long to wait for a server that is out of reach. `None` for as long as it takes.
    pub patience: Option<Duration>,
    pub record: store::Pass,
    /// Whether `copy-only` had run on this archive when this run began.
    pub follows_copy_only: bool,
    pub route: Route,
    pub shape: Shape,
    pub selection: Selection,
    pub restore: Option<RestoreChecks>,
    /// For the run of a plan.
    pub allowance: Option<Allowance>,
    pub ledger: Ledger,
    pub watch: Watch,
    pub recent_copies: RecentCopies,
    pub tracker: Tracker<'a>,
    /// For a mode that does not delete: the blockers that would be gone by now.
    pub departed: RefCell<Absent>,
    /// How many batches have met a setback and are not settled yet.
    pub unsettled: Cell<usize>,
    /// A session that is kept between short pieces of work, with the name of its side.
    pub spare: Cell<Option<(&'static str, Session)>>,
}

impl Pass<'_> {
    pub fn mode(&self) -> Mode {
        self.route.mode
    }

    /// A restore starts over when it is run again: what it has restored is no longer there to find.
    pub fn keeps_position(&self) -> bool {
        self.mode() != Mode::Restore
    }

    /// A row that two archived families share comes back with the later one, so one of them has to be the later.
    pub fn is_sequential(&self) -> bool {
        self.mode() == Mode::Restore && self.shape.has_shared_rows()
    }

    pub async fn work(&self) -> Result<(), Halt> {
        let mut gate = Gate::new(Throttle::new(self.config, self.job, self.mode()));
        let worked = self.work_through(&mut gate).await;
        gate.throttle.close().await;
        match worked {
            Ok(()) => persist(self.signals, self.patience, async || self.confirm_outcome().await).await,
            Err(Some(Failure::Unreachable(_) | Failure::ServerChanged(_))) => worked,
            // What this finds matters more than why the run ended. Where it cannot look, the next run does.
            Err(halt) => Err(match self.confirm_outcome().await {
                Err(found @ (Setback::Lost(_) | Setback::Fatal(_))) => Some(found.into()),
                _ => halt,
            }),
        }
    }

    /// Confirms that the archive still has what the run put there, and that no row has lost its parent.
    async fn confirm_outcome(&self) -> Result<(), Setback> {
        let Self { route, shape, .. } = self;
        if self.tracker.progress().rows == 0 && self.recent_copies.is_empty() {
            return Ok(());
        }
        let copies = async {
            if self.mode().copies_to_archive() {
                let mut to = Session::open(&route.to, Role::Writer, None).await?;
                self.recent_copies.begin(&mut to, shape, route).await?;
                to.close().await;
            }
            Ok(())
        };
        let parents = async {
            if shape.mode.deletes_in_source() {
                let mut from = Session::open(&route.from, Role::Scanner, None).await?;
                self.watch.confirm_no_orphans(&mut from, shape).await?;
                from.close().await;
            }
            Ok(())
        };
        let (copies, parents) = tokio::join!(copies, parents);
        copies.and(parents)
    }

    async fn work_through(&self, gate: &mut Gate) -> Result<(), Halt> {
        self.recount().await?;
        unfinished::settle_all(self, gate).await?;
        self.recount().await?;
        let beyond = self.with_ledger(async |connection| self.ledger.latest_keys(connection).await).await?;
        self.sweep(self.first_source(gate).await?, gate).await?;
        self.look_again(gate).await?;
        inherit::settle(self).await?;
        let position = self.final_position(beyond).await?;
        self.with_ledger(async |connection| self.ledger.end_pass(connection, position.as_deref()).await).await
    }

    /// Reads what the plan's runs have taken so far.
    async fn recount(&self) -> Result<(), Halt> {
        let Some(Allowance { plan, usage, .. }) = &self.allowance else { return Ok(()) };
        usage.replace(
            self.with_ledger(async |connection| Usage::read(connection, &self.config.job_schema, plan.id).await)
                .await?,
        );
        Ok(())
    }

    async fn first_source(&self, gate: &mut Gate) -> Result<Source<'_>, Halt> {
        let list = match &self.allowance {
            Some(Allowance { plan, .. }) => Some(RootList::of_plan(&self.config.job_schema, plan)),
            None if self.selection.reads_other_rows => Some(listing::roots(self, gate).await?),
            None => None,
        };
        if let Some(list) = list {
            let position = self.record.position.as_deref();
            let list = self.with_ledger(async |connection| list.clone().after(connection, position).await).await?;
            self.tracker.set_total(list.roots);
            return Ok(Source::Listed(list));
        }
        let root = self.shape.root();
        let mut after = Tuples::default();
        if let Some(position) = &self.record.position {
            root.layout.parse_key(position, &mut after).map_err(Failure::Other)?;
        }
        let scanner = Scanner::new(&root.from.access, &self.selection, after.last().map(<[u8]>::to_vec));
        Ok(Source::new(self.config, &self.run.options, scanner))
    }

    async fn sweep(&self, source: Source<'_>, gate: &mut Gate) -> Result<(), Halt> {
        let (scans, workers) = (matches!(source, Source::Scan(_)), gate.throttle.most_workers().min(MOST_WORKERS));
        self.close_spare().await;
        let dispatcher = Dispatcher::new(self, source, gate);
        let working = join_all((0..workers).map(|number| Worker::new(self, number).run(&dispatcher)));
        let counting = async {
            if scans && let Err(setback) = self.count_roots(&dispatcher).await {
                tracing::debug!("the roots were not counted: {setback}");
            }
            std::future::pending().await
        };
        let outcomes = tokio::select! { outcomes = working => outcomes, never = counting => never };
        // A worker that failed halts the others, so its failure is the one to report.
        outcomes.into_iter().filter_map(Result::err).max_by_key(Option::is_some).map_or(Ok(()), Err)
    }

    async fn count_roots(&self, dispatcher: &Dispatcher<'_>) -> Result<(), Setback> {
        tokio::time::sleep(COUNT_AFTER).await;
        // Counting is load too, so it waits until batches are allowed to start.
        while dispatcher.scanned.borrow().1 == 0 {
            tokio::time::sleep(COUNT_AFTER).await;
        }
        if self.tracker.progress().roots_total.is_none() {
            let mut session = Session::open(&self.route.from, Role::Scanner, Some((self.names, Slot::Counter))).await?;
            let (after, scanned) = dispatcher.scanned.borrow().clone();
            let rest =
                scan::count(&mut session, &self.shape.root().from.access, &self.selection, after.as_deref()).await?;
            self.tracker.set_total(self.tracker.progress().roots_total.unwrap_or(scanned + rest));
            session.close().await;
        }
        Ok(())
    }

    /// What kept a root back may have left since, and a root that leaves now may free another.
    async fn look_again(&self, gate: &mut Gate) -> Result<(), Halt> {
        let mut before = u64::MAX;
        loop {
            let (held, transient) =
                self.with_ledger(async |connection| self.ledger.count_held(connection).await).await?;
            self.tracker.set_held(held);
            if transient == 0 || transient >= before {
                return Ok(());
            }
            before = transient;
            self.sweep(Source::Held { ledger: &self.ledger, before: i64::MAX }, gate).await?;
        }
    }

    /// Batches that earlier runs completed out of turn may lie beyond all that this one has found.
    async fn final_position(&self, mut candidates: Vec<String>) -> Result<Option<String>, Halt> {
        if candidates.is_empty() || !self.keeps_position() {
            return Ok(None);
        }
        candidates.extend(self.tracker.position().await.or(self.record.position.clone()));
        let (root, mut keys) = (self.shape.root(), Tuples::default());
        candidates.retain(|text| root.layout.parse_key(text, &mut keys).is_ok());
        let place = self
            .with_session(&self.route.from, async |session| scan::greatest(session, &root.from.access, &keys).await);
        Ok(place.await?.map(|place| candidates.swap_remove(place)))
    }

    pub async fn with_ledger<T>(&self, work: impl AsyncFn(&mut Connection) -> mysql::Result<T>) -> Result<T, Halt> {
        self.with_session(self.route.tracking(), async |session| session.call(&work).await).await
    }

    /// For work between sweeps that is safe to repeat.
    pub async fn with_session<T>(
        &self,
        side: &Side,
        work: impl AsyncFn(&mut Session) -> Result<T, Setback>,
    ) -> Result<T, Halt> {
        let attempt = async || {
            let mut session = match self.spare.take().filter(|(name, session)| *name == side.name && session.is_fit()) {
                Some((_, session)) => session,
                None => Session::open(side, Role::Writer, Some((self.names, Slot::Spare))).await?,
            };
            let value = work(&mut session).await?;
            self.spare.set(Some((side.name, session)));
            Ok(value)
        };
        persist(self.signals, self.patience, attempt).await
    }

    pub async fn close_spare(&self) {
        if let Some((_, session)) = self.spare.take() {
            session.close().await;
        }
    }
}
