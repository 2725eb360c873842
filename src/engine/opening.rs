//! Gathers all that a run's workers share, once the run has its locks.

use std::cell::{Cell, RefCell};

use sha2::{Digest, Sha256};

use super::allowance::Allowance;
use super::control::Signals;
use super::pass::Pass;
use super::retry::{PATIENCE, persist};
use super::route::Route;
use super::selection::Selection;
use super::session::{Role, Session};
use super::shape::Shape;
use super::tracker::Tracker;
use super::verify::Check;
use super::watch::Watch;
use super::{Halt, Setback};
use crate::config::{Config, Filter, Job};
use crate::mysql::{self, Server};
use crate::store::locks::Names;
use crate::store::plans::Plan;
use crate::store::{self, EventKind, Ledger, Origin, Run};

/// Reads the tables, and joins the job's unfinished pass or starts a new one.
pub async fn open<'a>(
    (config, job, run): (&'a Config, &'a Job, &'a Run),
    (names, signals): (&'a Names, &'a Signals<'a>),
    filter: Option<&Filter>,
) -> Result<Pass<'a>, Halt> {
    let (route, patience) = (Route::new(config, run.mode), (run.origin == Origin::Terminal).then_some(PATIENCE));
    let (shape, watch, now) = persist(signals, patience, async || read_tables(job, &route).await).await?;
    let join = async || {
        let joined = mysql::within(PATIENCE, join_pass(config, job, run, now)).await;
        joined.map_err(|error| Setback::Database { place: "destination".to_owned(), error })
    };
    let (record, server, plan) = persist(signals, patience, join).await?;
    match (&record.position, record.resumed) {
        (Some(position), _) => {
            signals.note(EventKind::Resumed, format!("Resuming pass {} after root {position}", record.id))
        }
        (None, true) => signals.note(EventKind::Resumed, format!("Resuming pass {} from its first root", record.id)),
        (None, false) => {
            signals.note(EventKind::Started, format!("Started pass {}: {} of {}", record.id, run.mode, job.root_table))
        }
    }
    let check = Check::new(job.verification, run.options.skip_verify);
    let pass = Pass {
        selection: Selection::new(filter, record.clock),
        ledger: Ledger::new(&config.job_schema, server, names, run.job_id, record.id, run.id),
        tracker: Tracker::new(signals.control, &shape, check),
        allowance: plan.map(Allowance::new),
        departed: RefCell::default(),
        unsettled: Cell::default(),
        spare: Cell::default(),
        config,
        job,
        run,
        names,
        signals,
        patience,
        record,
        route,
        shape,
        check,
        watch,
    };
    let layouts: Vec<_> = pass.shape.moving().map(|(_, member)| &*member.layout).collect();
    pass.with_ledger(async |connection| pass.ledger.save_layouts(connection, &layouts).await).await?;
    Ok(pass)
}

/// Also gives the time on the server that rows are read from.
async fn read_tables(job: &Job, route: &Route) -> Result<(Shape, Watch, i64), Setback> {
    let open = |side| Session::open(side, Role::Scanner, None);
    let (mut from, mut to) = tokio::try_join!(open(&route.from), open(&route.to))?;
    let shape = Shape::load(job, route, &mut from, route.mode.copies().then_some(&mut to)).await?;
    let watch = Watch::start(&mut from, &shape, route).await?;
    let now = Selection::clock(&mut from).await?;
    tokio::join!(from.close(), to.close());
    Ok((shape, watch, now))
}

/// A new pass has the clock of its plan, or else `now`.
async fn join_pass(
    config: &Config,
    job: &Job,
    run: &Run,
    now: i64,
) -> mysql::Result<(store::Pass, Server, Option<Plan>)> {
    let mut connection = config.tracking().connect_tracking().await?;
    let mut plan = None;
    if let Some(id) = run.plan_id {
        let gone = || mysql::Error::unexpected(format!("plan {id} is gone"));
        plan = Some(Plan::read(&mut connection, id).await?.ok_or_else(gone)?);
    }
    let (clock, archive) =
        (plan.as_ref().and_then(|plan| plan.clock).unwrap_or(now), &config.destination.endpoint.database);
    let pass = run.join_pass(&mut connection, (job, archive), &fingerprint(config, job, run), clock).await?;
    let server = Server::read(&mut connection).await?;
    sqlx::Connection::close(connection).await.ok();
    Ok((pass, server, plan))
}

/// All that decides which rows a pass takes. A run resumes a pass only if none of it has changed.
fn fingerprint(config: &Config, job: &Job, run: &Run) -> String {
    let databases = [&config.source, &config.destination].map(|side| &side.endpoint.database);
    let parts = serde_json::json!([job.fingerprint(), run.mode, run.plan_id, run.options.restore, databases]);
    hex::encode(Sha256::digest(parts.to_string()))
}
