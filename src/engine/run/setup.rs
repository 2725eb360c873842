//! Gathers everything that a run's workers share, once the run has its locks.

use super::control::{Interruption, Signals};
use super::retry::{RETRY_LIMIT, with_retries};
use crate::archive::Archive;
use crate::engine::batch::{AcceptedTriggers, Guards, PlanLimits, SchemaWatch};
use crate::engine::connections::Route;
use crate::engine::discover::{Direction, RootFilter, RowFinder};
use crate::error::{BatchError, ServerName};
use crate::locks::LockNames;
use crate::mysql::{self, Server};
use crate::session::{Role, Session};
use crate::store::ledger::{Pass, PassKey};
use crate::store::plans::Plan;
use crate::store::{EventKind, JobOnSource, Ledger, Run, Store};
use crate::tables::ResolvedJob;

/// What a run reads once, before its first batch.
pub struct Setup {
    pub pass: Pass,
    pub route: Route,
    pub finder: RowFinder,
    pub ledger: Ledger,
    pub guards: Guards,
    /// This is set only if the run carries out a plan.
    pub limits: Option<PlanLimits>,
    /// Whether `copy-only` had run on this archive when this run began.
    pub follows_copy_only: bool,
}

/// What a run reads from the two servers when it begins.
struct Tables {
    resolved: ResolvedJob,
    watch: SchemaWatch,
    limits: Option<PlanLimits>,
    follows_copy_only: bool,
    /// The time on the server that rows are read from.
    now: i64,
}

/// Reads the tables, and resumes the job's unfinished pass or starts a new one.
pub async fn set_up(
    store: &Store,
    subject: JobOnSource<'_>,
    run: &Run,
    mut direction: Box<dyn Direction>,
    names: &LockNames,
    signals: &Signals<'_>,
) -> Result<Setup, Interruption> {
    let JobOnSource { config, job, source } = subject;
    let in_tracking = |error| BatchError::database(ServerName::Destination, error);
    let (plan, accepted) = with_retries(signals, async || read_plan(store, run).await.map_err(in_tracking)).await?;
    let mut route = Route::new(config, run.mode, Some(source));
    if plan.as_ref().is_some_and(|plan| plan.copies() > 0) {
        route.to = Some(Archive::new(config, Some(source)));
    }
    let read = async || read_tables(run, &route, &mut *direction, plan.as_ref(), &accepted).await;
    let Tables { resolved, watch, limits, follows_copy_only, now } = with_retries(signals, read).await?;
    let join = async || {
        mysql::with_timeout(RETRY_LIMIT, join_pass(subject, run, plan.as_ref(), now)).await.map_err(in_tracking)
    };
    let (pass, server) = with_retries(signals, join).await?;
    let (kind, id) = (if pass.resumed { EventKind::Resumed } else { EventKind::Started }, pass.id);
    let table = &job.root_table;
    let message = match &pass.checkpoint {
        Some(checkpoint) => format!("Resuming scan {id} after row {checkpoint} of {table}"),
        None if pass.server_changed => {
            format!("Resuming scan {id} from the first row of {table}, because the server may have changed")
        }
        None if pass.resumed => format!("Resuming scan {id} from the first row of {table}"),
        None => format!("Started scan {id}: {} of {table}", run.mode),
    };
    signals.add_event(kind, message);
    Ok(Setup {
        finder: RowFinder::new(job, resolved, direction, pass.clock),
        ledger: Ledger::new(&config.tracking.database, server, run, pass.id, source, &names.holds_job_lock()),
        guards: Guards::new(pass.clock, watch),
        pass,
        route,
        limits,
        follows_copy_only,
    })
}

async fn read_plan(store: &Store, run: &Run) -> mysql::Result<(Option<Plan>, AcceptedTriggers)> {
    let forced = |triggers| if run.options.force_triggers { triggers } else { AcceptedTriggers::None };
    let Some(id) = run.plan_id else { return Ok((None, forced(AcceptedTriggers::Present))) };
    let plan =
        store.plans().get(id).await?.ok_or_else(|| mysql::Error::unexpected(format!("there is no plan {id}")))?;
    let reviewed = store.plans().basis(id).await?.unwrap_or_default().source.delete_triggers;
    Ok((Some(plan), forced(AcceptedTriggers::Reviewed(reviewed))))
}

async fn read_tables(
    run: &Run,
    route: &Route,
    direction: &mut dyn Direction,
    plan: Option<&Plan>,
    accepted: &AcceptedTriggers,
) -> Result<Tables, BatchError> {
    let (mut from, mut to) = tokio::try_join!(Session::open(&route.from, Role::Scanner, None), route.open_reader())?;
    let resolved = direction.resolve(Some(run.job_id), &mut from, to.as_mut()).await?;
    let watch = SchemaWatch::start(&mut from, &resolved, accepted).await?;
    let (mut limits, mut follows_copy_only) = (None, false);
    if let Some(plan) = plan {
        limits = Some(PlanLimits::load(plan.clone(), &route.tracking.endpoint.database, &resolved, to.as_mut()).await?);
    }
    if let Some(archive) = to.as_mut().filter(|_| run.mode.copies_to_archive()) {
        follows_copy_only =
            archive.with_history(async |history, connection| history.has_copy_only(connection).await).await?;
    }
    let now = RootFilter::server_time(&mut from).await?;
    from.close().await;
    if let Some(to) = to {
        to.close().await;
    }
    Ok(Tables { resolved, watch, limits, follows_copy_only, now })
}

async fn join_pass(
    subject: JobOnSource<'_>,
    run: &Run,
    plan: Option<&Plan>,
    now: i64,
) -> mysql::Result<(Pass, Server)> {
    let key = PassKey { subject, mode: run.mode, plan_id: run.plan_id, restore: run.options.restore.as_ref() };
    let mut connection = subject.config.tracking.connect_tracking().await?;
    let pass = run.join_pass(&mut connection, key, plan.and_then(|plan| plan.clock), now).await?;
    let server = Server::read(&mut connection).await?;
    sqlx::Connection::close(connection).await.ok();
    Ok((pass, server))
}
