//! A run from its request to its end.

use std::time::{Duration, Instant};

use serde::Serialize;
use tracing::Instrument;

use super::Failure;
use super::control::{Control, Signals, Status};
use super::ending::ending;
use super::keeper::Keeper;
use super::opening::{self, Subject};
use super::retry::PATIENCE;
use crate::config::{Config, Filter, Job, Mode};
use crate::preflight::{self, Scope};
use crate::store::admission::{Refusal, RunRequest};
use crate::store::locks::Names;
use crate::store::sources::{IfSilent, Source};
use crate::store::{self, Ending, Held, Origin, Progress, RestoreSelection, Run, RunId, RunOptions, RunState, Store};

/// How many held roots an outcome lists. The ledger has them all.
const HELD_LISTED: u32 = 20;
const DEADLOCK: u16 = 1213;
const DEADLOCK_TRIES: u32 = 4;

pub enum Launch {
    /// A run that is recorded only once it has passed its checks and has its locks.
    Now(RunRequest),
    /// One from the queue. If it fails to start it stays there, for the caller to refuse or to try again.
    Queued(RunId),
}

/// How a run that did start has ended.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub run: RunId,
    pub job: String,
    pub mode: Mode,
    pub state: RunState,
    /// Why it ended early, what state the data is in, and what to do.
    pub reason: Option<String>,
    pub exit_code: u8,
    pub progress: Progress,
    /// The first of the roots that were held back.
    pub held: Vec<Held>,
    /// The source as it was, if the run ended because another server answers in its place.
    #[serde(skip)]
    superseded: Option<Source>,
}

/// Where another server takes the source's place, a terminal's run is followed by a new one. An executor queues its own.
pub async fn run(config: &Config, job: &Job, launch: Launch, control: &Control) -> Result<Outcome, Failure> {
    let mut outcome = run_once(config, job, &launch, None, control).await?;
    let mut since = Instant::now();
    while let (Launch::Now(_), Some(source)) = (&launch, outcome.superseded.clone()) {
        control.status.send_replace(Status::default());
        match run_once(config, job, &launch, Some(&source), control).await {
            Ok(next) => (outcome, since) = (next, Instant::now()),
            Err(failure) if (failure.is_unreachable() || failure.is_read_only()) && since.elapsed() < PATIENCE => {
                if control.stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.is_none() {
                    break;
                }
            }
            Err(failure) => {
                let reason = format!("{}\nNo new run could take over: {failure}", outcome.reason.unwrap_or_default());
                return Ok(Outcome { reason: Some(reason), ..outcome });
            }
        }
    }
    Ok(outcome)
}

async fn run_once(
    config: &Config,
    job: &Job,
    launch: &Launch,
    predecessor: Option<&Source>,
    control: &Control,
) -> Result<Outcome, Failure> {
    let store = Store::new(config);
    let span = tracing::error_span!("run", job = job.name, run = tracing::field::Empty);
    let outcome = Box::pin(start(&store, (config, job), launch, predecessor, control)).instrument(span).await;
    store.close().await;
    outcome.map_err(|failure| match failure {
        Failure::Unreachable(why) => Failure::Unreachable(format!(
            "{why}\nThe run did not start, and no row has moved. Try again once both servers answer."
        )),
        other => other,
    })
}

async fn start(
    store: &Store,
    (config, job): (&Config, &Job),
    launch: &Launch,
    predecessor: Option<&Source>,
    control: &Control,
) -> Result<Outcome, Failure> {
    let (mode, options, binding) = match launch {
        Launch::Now(request) => (request.mode, request.options.clone(), None),
        Launch::Queued(id) => {
            let run = store.run(*id).await?.ok_or(Failure::NotQueued)?;
            (run.mode, run.options.0, Some(run.binding))
        }
    };
    // A restore reads the archive that its rows are in, which need not be the config's any more.
    let config = &config.with_archive(binding.as_ref().map_or(config.archive_schema(), |own| &own.archive_schema));
    let filter = filter(job, mode, &options)?;
    check(config, job, mode, &options).await?;
    store.migrate().await?;
    let source = store.register_source(config, IfSilent::Fail).await?;
    if let Some(last) = predecessor.filter(|last| last.source_id != source.source_id) {
        let (now, then) = (&source.server, &last.server);
        return Err(Refusal::OtherSource(format!("{now} is known as another source than {then}")).into());
    }

    let names = Names::new(config, job, &format!("{:032x}", rand::random::<u128>()));
    let mut keeper = Keeper::acquire(store, config, job, &names).await?;
    let signals = Signals::new(control);
    let run = match claim(store, (config, job, &source), launch, (&mut keeper, &names), &signals).await {
        Ok(run) => run,
        Err(failure) => {
            keeper.release().await;
            return Err(failure);
        }
    };
    let (mut pass_id, mut progress) = (None, Progress::default());
    let work = async {
        let subject = Subject { config, job, source: &source, run: &run };
        let pass = opening::open(store, subject, (&names, &signals), filter.as_ref()).await?;
        let worked = pass.work().await;
        pass.close_spare().await;
        (pass_id, progress) = (Some(pass.record.id), Progress { seconds_left: None, ..pass.tracker.progress() });
        worked.map(|()| pass.record.resumed)
    };
    let worked = keeper.keep(&run, &signals, work).await;

    let superseded = matches!(worked, Err(Some(Failure::ServerChanged(_)))).then(|| source.clone());
    let ending = ending(&run, worked, &signals, &progress);
    keeper.end(&run, &signals, &ending, &progress).await;
    let held = match pass_id.filter(|_| progress.roots_held > 0) {
        Some(pass) => store.held(pass, HELD_LISTED).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let Ending { state, reason, exit_code, .. } = ending;
    Ok(Outcome { run: run.id, job: job.name.clone(), mode, state, reason, exit_code, progress, held, superseded })
}

/// The condition that a root must meet when it is locked.
pub(super) fn filter(job: &Job, mode: Mode, options: &RunOptions) -> Result<Option<Filter>, Failure> {
    match (mode, &options.restore) {
        (Mode::Restore, Some(RestoreSelection::Where(text))) => {
            Filter::parse(text).map(Some).map_err(|why| Failure::Usage(format!("--where: {why}")))
        }
        (Mode::Restore, Some(_)) => Ok(None),
        (Mode::Restore, None) | (_, Some(_)) => {
            Err(Failure::Usage("a restore, and only a restore, names what it takes".to_owned()))
        }
        (_, None) => Ok(Some(job.filter.clone())),
    }
}

async fn check(config: &Config, job: &Job, mode: Mode, options: &RunOptions) -> Result<(), Failure> {
    let scope = Scope { mode, force_triggers: options.force_triggers, only_unskippable: options.skip_preflight };
    let report = preflight::check(config, job, scope).await;
    if !report.passed() {
        return Err(Failure::Checks(report));
    }
    report.findings.iter().for_each(|finding| tracing::warn!("{}: {}", finding.subject, finding.message));
    Ok(())
}

/// Admits the run or takes it from the queue, under the job's lock.
async fn claim(
    store: &Store,
    (config, job, source): (&Config, &Job, &Source),
    launch: &Launch,
    (keeper, names): (&mut Keeper<'_>, &Names),
    signals: &Signals<'_>,
) -> Result<Run, Failure> {
    let waited = matches!(launch, Launch::Queued(_));
    let id = match launch {
        Launch::Now(request) => past_deadlocks(async || store.admit_for(config, job, source, request).await).await?,
        Launch::Queued(id) => *id,
    };
    let run = store.run(id).await?.filter(|run| run.binding.is_for(source)).ok_or(Failure::NotQueued)?;
    let ready = async {
        store::job_log::ensure(keeper.connection(), run.job_id).await?;
        if waited || run.plan_id.is_some() {
            past_deadlocks(async || store.let_start(config, job, source, &run).await).await?;
        }
        Ok::<_, Failure>(())
    };
    if let Err(failure) = ready.await {
        // No executor takes a terminal's run from the queue.
        if run.origin == Origin::Terminal {
            store.refuse(id, &failure.to_string(), failure.exit_code()).await.ok();
        }
        return Err(failure);
    }
    let start = async || Ok(run.start(keeper.connection(), job, &names.token).await?);
    let cut_short = past_deadlocks(start).await?.ok_or(Failure::NotQueued)?;
    tracing::Span::current().record("run", id);
    if let Some(last) = cut_short.last() {
        tracing::warn!("Run {last} of this job was cut short. Whatever it left unfinished is settled first.");
    }
    signals.wanted.set(run.wanted);
    signals.pace.set(run.pace.0);
    Ok(run)
}

/// For a step that takes effect in one statement or transaction, which a lost deadlock has undone.
async fn past_deadlocks<T>(mut step: impl AsyncFnMut() -> Result<T, Refusal>) -> Result<T, Refusal> {
    for _ in 1..DEADLOCK_TRIES {
        match step().await {
            Err(Refusal::Database(error)) if error.number == Some(DEADLOCK) => {}
            outcome => return outcome,
        }
    }
    step().await
}
