//! Gathers all that a run's workers share, once the run has its locks.

use std::cell::{Cell, RefCell};

use super::allowance::Allowance;
use super::control::Signals;
use super::pass::Pass;
use super::recent_copies::RecentCopies;
use super::required_copies::RequiredCopies;
use super::restore::RestoreChecks;
use super::retry::{PATIENCE, persist};
use super::route::Route;
use super::selection::Selection;
use super::session::{Role, Session};
use super::shape::Shape;
use super::tracker::Tracker;
use super::watch::{Accepted, Watch};
use super::{Halt, Setback};
use crate::config::{Config, Filter, Job, Mode};
use crate::mysql::{self, Server};
use crate::store::locks::Names;
use crate::store::plans::Plan;
use crate::store::sources::Source;
use crate::store::{self, EventKind, Ledger, Origin, PassKey, Run, Store};

/// A run, and what it is about.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub config: &'a Config,
    pub job: &'a Job,
    pub source: &'a Source,
    pub run: &'a Run,
}

/// The tables as they are when a run begins.
struct Tables {
    shape: Shape,
    watch: Watch,
    restore: Option<RestoreChecks>,
    copies: RequiredCopies,
    follows_copy_only: bool,
    /// The time on the server that rows are read from.
    now: i64,
}

/// Reads the tables, and joins the job's unfinished pass or starts a new one.
pub async fn open<'a>(
    store: &Store,
    subject: Subject<'a>,
    (names, signals): (&'a Names, &'a Signals<'a>),
    filter: Option<&Filter>,
) -> Result<Pass<'a>, Halt> {
    let Subject { config, job, source, run } = subject;
    let patience = (run.origin == Origin::Terminal).then_some(PATIENCE);
    let at_destination = |error| Setback::Database { place: "destination".to_owned(), error };
    let (plan, accepted) =
        persist(signals, patience, async || read_plan(store, run).await.map_err(at_destination)).await?;
    let mut route = Route::of_source(config, run.mode, Some(source));
    if plan.as_ref().is_some_and(|plan| plan.copies() > 0) {
        route.to = route.archive.clone();
    }
    let read = async || read_tables(subject, &route, plan.as_ref(), &accepted).await;
    let Tables { shape, watch, restore, copies, follows_copy_only, now } = persist(signals, patience, read).await?;
    let join = async || mysql::within(PATIENCE, join_pass(subject, plan.as_ref(), now)).await.map_err(at_destination);
    let (record, server) = persist(signals, patience, join).await?;
    let (kind, id) = (if record.resumed { EventKind::Resumed } else { EventKind::Started }, record.id);
    let message = match &record.position {
        Some(position) => format!("Resuming pass {id} after root {position}"),
        None if record.server_changed => {
            format!("Resuming pass {id} from its first root, since the server may have changed")
        }
        None if record.resumed => format!("Resuming pass {id} from its first root"),
        None => format!("Started pass {id}: {} of {}", run.mode, job.root_table),
    };
    signals.note(kind, message);
    let pass = Pass {
        selection: Selection::new(filter, record.clock),
        ledger: Ledger::new(&config.job_schema, server, names, run.job_id, record.id, run.id),
        tracker: Tracker::new(signals.control, &shape, job.verification.check()),
        allowance: plan.map(|plan| Allowance::new(plan, copies)),
        recent_copies: RecentCopies::default(),
        departed: RefCell::default(),
        unsettled: Cell::default(),
        spare: Cell::default(),
        config,
        job,
        source,
        run,
        names,
        signals,
        patience,
        record,
        route,
        shape,
        restore,
        watch,
        follows_copy_only,
    };
    let layouts: Vec<_> = pass.shape.moving().map(|(_, member)| &*member.layout).collect();
    pass.with_ledger(async |connection| pass.ledger.save_layouts(connection, &layouts).await).await?;
    Ok(pass)
}

async fn read_plan(store: &Store, run: &Run) -> mysql::Result<(Option<Plan>, Accepted)> {
    let forced = |triggers| if run.options.force_triggers { triggers } else { Accepted::None };
    let Some(id) = run.plan_id else { return Ok((None, forced(Accepted::Present))) };
    let plan = store.plan(id).await?.ok_or_else(|| mysql::Error::unexpected(format!("plan {id} is gone")))?;
    let reviewed = store.plan_basis(id).await?.unwrap_or_default().source.delete_triggers;
    Ok((Some(plan), forced(Accepted::Reviewed(reviewed))))
}

async fn read_tables(
    Subject { job, run, .. }: Subject<'_>,
    route: &Route,
    plan: Option<&Plan>,
    accepted: &Accepted,
) -> Result<Tables, Setback> {
    let open = |side| Session::open(side, Role::Scanner, None);
    let (mut from, mut to) = tokio::try_join!(open(&route.from), open(&route.to))?;
    let mut shape = Shape::load(job, route, &mut from, route.mode.copies().then_some(&mut to)).await?;
    let watch = Watch::start(&mut from, &shape, route, accepted).await?;
    let (mut restore, mut copies) = (None, RequiredCopies::default());
    if run.mode == Mode::Restore {
        restore =
            Some(RestoreChecks::load(&mut shape, route, Some(run.job_id), &run.options, &mut from, &mut to).await?);
    } else if let Some(plan) = plan {
        copies = RequiredCopies::load(plan, &shape, route, &from, &mut to).await?;
    }
    let follows_copy_only = run.mode.copies_to_archive()
        && to.call(async |connection| route.history.has_copy_only(connection).await).await?;
    let now = Selection::clock(&mut from).await?;
    tokio::join!(from.close(), to.close());
    Ok(Tables { shape, watch, restore, copies, follows_copy_only, now })
}

async fn join_pass(subject: Subject<'_>, plan: Option<&Plan>, now: i64) -> mysql::Result<(store::Pass, Server)> {
    let Subject { config, job, source, run } = subject;
    let key =
        PassKey { config, job, source, mode: run.mode, plan_id: run.plan_id, restore: run.options.restore.as_ref() };
    let mut connection = config.tracking().connect_tracking().await?;
    let pass = run.join_pass(&mut connection, key, plan.and_then(|plan| plan.clock), now).await?;
    let server = Server::read(&mut connection).await?;
    sqlx::Connection::close(connection).await.ok();
    Ok((pass, server))
}
