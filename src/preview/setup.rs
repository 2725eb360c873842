//! Sets up a simulation in the same way as a run, and feeds it the root rows.

use super::simulate::Simulation;
use super::{Preview, PreviewRequest, Resumption};
use crate::config::{Config, Job};
use crate::engine::connections::Route;
use crate::engine::discover::{Feed, RootFilter, RootSource, RowFinder};
use crate::error::Failure;
use crate::row::{KeySet, Tuples};
use crate::session::{Role, Session};
use crate::source::{self, IfUnreachable};
use crate::store::ledger::{Pass, PassKey, RootList};
use crate::store::{JobOnSource, Store, UtcTime};
use crate::{archive, restore};

pub async fn preview(config: &Config, job: &Job, request: &PreviewRequest) -> Result<Preview, Failure> {
    let store = Store::new(config);
    let tracked = store.exists().await?.then_some(&store);
    let (setup, connections) = Box::pin(Setup::new(config, job, request, tracked)).await?;
    store.close().await;
    let mut simulation = setup.simulation(job, connections);
    setup.run(&mut simulation, async |_| Ok(())).await?;
    let resumes = setup.resumed.as_ref().map(|Resumed { pass, .. }| Resumption {
        pass: pass.id,
        position: pass.checkpoint.clone(),
        clock: UtcTime(jiff::Timestamp::from_microsecond(pass.clock).unwrap_or_default()),
    });
    Ok(Preview { resumes, ..simulation.finish().await })
}

/// What is fixed before a simulation begins.
pub(super) struct Setup {
    route: Route,
    pub finder: RowFinder,
    clock: i64,
    resumed: Option<Resumed>,
}

/// The unfinished pass that a run would resume.
struct Resumed {
    pass: Pass,
    list: Option<RootList>,
    /// The keys of the root rows that it has skipped and will try again.
    skipped: Vec<String>,
}

pub(super) struct Connections {
    from: Session,
    /// This is set if discovery needs to query the server that rows are copied to.
    to: Option<archive::Connection>,
}

impl Setup {
    /// Without a `store`, this always sets up a new pass instead of resuming one.
    pub async fn new(
        config: &Config,
        job: &Job,
        PreviewRequest { mode, options }: &PreviewRequest,
        store: Option<&Store>,
    ) -> Result<(Self, Connections), Failure> {
        let (mut source, mut job_id) = (None, None);
        if let Some(store) = store {
            source = Some(source::identify(store, config, IfUnreachable::Fail).await?);
            // A job that has never run here may still restore what another job has archived.
            job_id = Some(store.jobs().id(&job.name).await?.unwrap_or_default());
        }
        let mut direction = restore::direction_for(config, job, source.as_ref(), *mode, options)?;
        let route = Route::new(config, *mode, source.as_ref());
        let mut from = Session::open(&route.from, Role::Scanner, None).await?;
        let mut to = if direction.checks_destination() { route.open_reader().await? } else { None };
        let resolved = direction.resolve(job_id, &mut from, to.as_mut()).await?;
        let (now, mut resumed) = (RootFilter::server_time(&mut from).await?, None);
        if let Some((store, source)) = store.zip(source.as_ref()) {
            let subject = JobOnSource { config, job, source };
            let key = PassKey { subject, mode: *mode, plan_id: None, restore: options.restore.as_ref() };
            resumed = Resumed::read(store, key, now).await?;
        }
        let clock = resumed.as_ref().map_or(now, |resumed| resumed.pass.clock);
        let finder = RowFinder::new(job, resolved, direction, clock);
        Ok((Self { route, finder, clock, resumed }, Connections { from, to }))
    }

    pub fn simulation<'a>(&'a self, job: &Job, Connections { from, to }: Connections) -> Simulation<'a> {
        Simulation::new(job, &self.finder, self.clock, &self.route.from, from, to)
    }

    /// Simulates the whole pass, and calls `after_batch` after each batch.
    pub async fn run(
        &self,
        simulation: &mut Simulation<'_>,
        after_batch: impl AsyncFn(&mut Simulation<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (root, mut skipped) = (self.finder.resolved.root(), Tuples::default());
        let checkpoint = self.resumed.as_ref().and_then(|resumed| resumed.pass.checkpoint.as_deref());
        // Without a checkpoint the scan starts from the first key, and so meets the skipped roots again.
        if let Some(resumed) = self.resumed.as_ref().filter(|_| checkpoint.is_some()) {
            resumed
                .skipped
                .iter()
                .try_for_each(|key| root.layout.parse_key(key, &mut skipped))
                .map_err(Failure::Other)?;
        }
        let source = match self.resumed.as_ref().and_then(|resumed| resumed.list.clone()) {
            Some(list) => RootSource::Listed(list),
            None => self.finder.roots_after(checkpoint)?,
        };
        let (mut feed, mut skipped) =
            (Feed::new(source, &self.route, &root.layout, None), skipped.iter().collect::<KeySet>());
        while !feed.done {
            let (roots, mut done) = (feed.page().await?.keys, 0);
            if !skipped.is_empty() {
                let scanned: KeySet = roots.iter().collect();
                skipped = skipped.iter().filter(|key| !scanned.contains(key)).collect();
            }
            while done < roots.len() {
                done += simulation.count_batch(roots.range(done..roots.len())).await?;
                after_batch(simulation).await?;
            }
        }
        feed.close().await;
        simulation.retry(&skipped).await?;
        while simulation.retry_skipped().await? {}
        after_batch(simulation).await
    }
}

impl Resumed {
    async fn read(store: &Store, key: PassKey<'_>, now: i64) -> Result<Option<Self>, Failure> {
        let Some(pass) = store.passes().resumable(key, now).await? else { return Ok(None) };
        let (list, skipped) =
            (store.passes().remaining_roots(&pass).await?, store.skipped().temporary_keys(pass.id).await?);
        Ok(Some(Self { pass, list, skipped }))
    }
}
