//! A run from its request to its end.

use serde::Serialize;
use tracing::Instrument;

use super::control::{Control, Signals};
use super::keeper::Keeper;
use super::{Failure, Halt, opening};
use crate::config::{Config, Filter, Job, Mode};
use crate::preflight::{self, Scope};
use crate::store::admission::{Refusal, RunRequest};
use crate::store::locks::Names;
use crate::store::{
    self, Ending, EventKind, Held, Origin, Progress, RestoreSelection, Run, RunId, RunOptions, RunState, Store, Wanted,
};
use crate::wording::with_noun;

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
}

pub async fn run(config: &Config, job: &Job, launch: Launch, control: &Control) -> Result<Outcome, Failure> {
    let store = Store::new(config);
    let span = tracing::error_span!("run", job = job.name, run = tracing::field::Empty);
    let outcome = start(&store, config, job, launch, control).instrument(span).await;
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
    config: &Config,
    job: &Job,
    launch: Launch,
    control: &Control,
) -> Result<Outcome, Failure> {
    let (mode, options) = match &launch {
        Launch::Now(request) => (request.mode, request.options.clone()),
        Launch::Queued(id) => store.run(*id).await?.map(|run| (run.mode, run.options.0)).ok_or(Failure::NotQueued)?,
    };
    let filter = filter(job, mode, &options)?;
    check(config, job, mode, &options).await?;
    store.migrate().await?;

    let names = Names::new(config, job, &format!("{:032x}", rand::random::<u128>()));
    let mut keeper = Keeper::acquire(store, config, job, &names).await?;
    let signals = Signals::new(control);
    let run = match claim(store, (config, job), launch, (&mut keeper, &names), &signals).await {
        Ok(run) => run,
        Err(failure) => {
            keeper.release().await;
            return Err(failure);
        }
    };
    let (mut pass_id, mut progress) = (None, Progress::default());
    let work = async {
        let pass = opening::open((config, job, &run), (&names, &signals), filter.as_ref()).await?;
        let worked = pass.work().await;
        pass.close_spare().await;
        (pass_id, progress) = (Some(pass.record.id), Progress { seconds_left: None, ..pass.tracker.progress() });
        worked
    };
    let worked = keeper.keep(&run, &signals, work).await;

    let ending = ending(&run, worked, &signals, &progress);
    keeper.end(&run, &signals, &ending, &progress).await;
    let held = match pass_id.filter(|_| progress.roots_held > 0) {
        Some(pass) => store.held(pass, HELD_LISTED).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let Ending { state, reason, exit_code, .. } = ending;
    Ok(Outcome { run: run.id, job: job.name.clone(), mode, state, reason, exit_code, progress, held })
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
    (config, job): (&Config, &Job),
    launch: Launch,
    (keeper, names): (&mut Keeper<'_>, &Names),
    signals: &Signals<'_>,
) -> Result<Run, Failure> {
    let waited = matches!(launch, Launch::Queued(_));
    let id = match launch {
        Launch::Now(request) => past_deadlocks(async || store.admit(config, job, &request).await).await?,
        Launch::Queued(id) => id,
    };
    let run = store.run(id).await?.ok_or(Failure::NotQueued)?;
    let ready = async {
        store::job_log::ensure(keeper.connection(), run.job_id).await?;
        if waited || run.plan_id.is_some() {
            past_deadlocks(async || store.let_start(config, job, &run).await).await?;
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

fn ending(run: &Run, worked: Result<(), Halt>, signals: &Signals, progress: &Progress) -> Ending {
    let again = match (run.origin, run.mode, run.plan_id) {
        (Origin::Terminal, ..) => "Run the same command again",
        (_, _, Some(_)) => "Run its plan again",
        (_, Mode::Restore, _) => "Restore the same roots again",
        _ => "Launch the job again",
    };
    let data = match run.mode {
        Mode::Archive | Mode::Restore => {
            "No row is lost: none was deleted without a committed copy, and no family is split"
        }
        Mode::CopyOnly => "The source is unchanged",
        Mode::Purge => "Only whole families that matched the filter were deleted",
    };
    let (kind, state, exit_code, reason) = match (worked, signals.lost.borrow().as_ref()) {
        (Ok(()), _) => (EventKind::Done, RunState::Done, 0, None),
        (Err(_), Some(why)) => {
            (EventKind::Stopped, RunState::Stopped, 4, Some(format!("The run stopped because {why}.\n{data}.")))
        }
        (Err(None), None) => {
            (EventKind::Stopped, RunState::Stopped, 6, Some(format!("Stopped before the end. {again} to continue.")))
        }
        (Err(Some(failure @ Failure::Refused(_))), None) => {
            (EventKind::Stopped, RunState::Failed, failure.exit_code(), Some(format!("{failure}\n{data}.")))
        }
        (Err(Some(failure)), None) => {
            let reason = format!("{failure}\n{data}. {again} to continue, once the cause is gone.");
            (EventKind::Failed, RunState::Failed, failure.exit_code(), Some(reason))
        }
    };
    let mut done = format!("Done: {} of {}", with_noun(progress.rows, "row"), with_noun(progress.roots_moved, "root"));
    if progress.roots_held > 0 {
        done += &format!(", with {} held back", with_noun(progress.roots_held, "root"));
    }
    let message = reason.clone().unwrap_or(done);
    if state == RunState::Failed {
        tracing::error!("{}", message.lines().next().unwrap_or_default())
    } else {
        tracing::info!("{message}")
    }
    signals.events.borrow_mut().push((kind, message));
    // An executor that shuts down stops its runs, and expects to resume them.
    let interrupted = exit_code == 6 && run.origin != Origin::Terminal && signals.wanted.get() != Wanted::Stop;
    Ending { state, reason, exit_code, interrupted }
}
