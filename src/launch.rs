//! Takes a run from its request to the engine. It runs the preflight checks, takes the locks and applies the review
//! rules, in that order.

use std::time::{Duration, Instant};

use tracing::Instrument;

use crate::config::{Config, Job, Mode};
use crate::engine::run::{self, Control, Outcome, RETRY_LIMIT, RunLocks, Status};
use crate::error::{Failure, Refusal};
use crate::mysql::retry_deadlocks;
use crate::preflight::{self, Scope};
use crate::source::{self, IfUnreachable};
use crate::store::ledger::job_log;
use crate::store::runs::RunRequest;
use crate::store::sources::Source;
use crate::store::{JobOnSource, Origin, Run, RunId, RunOptions, Store};
use crate::{plan, restore};

pub enum Launch {
    /// A new run, which is recorded only after it has passed its checks and taken its locks.
    Now(RunRequest),
    /// A run from the queue. If it cannot start it stays queued, and the caller refuses it or tries again.
    Queued(RunId),
}

/// Runs a job. If another server replaces the source during a terminal's run, a new run is started here to continue the
/// work. An executor queues that new run itself.
pub async fn run(config: &Config, job: &Job, launch: Launch, control: &Control) -> Result<Outcome, Failure> {
    let mut outcome = run_once(config, job, &launch, None, control).await?;
    let mut since = Instant::now();
    while let (Launch::Now(_), Some(source)) = (&launch, outcome.replaced_source.clone()) {
        control.status.send_replace(Status::default());
        match run_once(config, job, &launch, Some(&source), control).await {
            Ok(next) => (outcome, since) = (next, Instant::now()),
            Err(failure) if (failure.is_unreachable() || failure.is_read_only()) && since.elapsed() < RETRY_LIMIT => {
                if control.stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.is_none() {
                    break;
                }
            }
            Err(failure) => {
                let reason = format!(
                    "{}\nA new run could not be started to resume the work: {failure}",
                    outcome.reason.unwrap_or_default()
                );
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
    let outcome = Box::pin(start(&store, config, job, launch, predecessor, control)).instrument(span).await;
    store.close().await;
    outcome.map_err(|failure| match failure {
        Failure::Unreachable(why) => Failure::Unreachable(format!(
            "{why}\nThe run did not start, and no rows were moved. Try again when both servers are reachable."
        )),
        other => other,
    })
}

async fn start(
    store: &Store,
    config: &Config,
    job: &Job,
    launch: &Launch,
    predecessor: Option<&Source>,
    control: &Control,
) -> Result<Outcome, Failure> {
    let (mode, options, binding) = match launch {
        Launch::Now(request) => (request.mode, request.options.clone(), None),
        Launch::Queued(id) => {
            let run = store.runs().get(*id).await?.ok_or(Failure::NotQueued)?;
            (run.mode, run.options.0, Some(run.binding))
        }
    };
    // A restore reads the archive that contains its rows, which may differ from the archive in the current config.
    let config =
        &config.with_archive(binding.as_ref().map_or(config.archive_schema(), |stored| &stored.archive_schema));
    check(config, job, mode, &options).await?;
    store.migrate().await?;
    let source = source::register(store, config, IfUnreachable::Fail).await?;
    if let Some(last) = predecessor.filter(|last| last.source_id != source.source_id) {
        let (now, then) = (&source.server, &last.server);
        return Err(Refusal::OtherSource(format!(
            "the tracking tables record the servers {now} and {then} as different sources"
        ))
        .into());
    }

    let subject = JobOnSource { config, job, source: &source };
    let direction = restore::direction_for(config, job, Some(&source), mode, &options)?;
    let mut locks = RunLocks::acquire(store, config, job).await?;
    match claim(store, subject, launch, &mut locks).await {
        Ok(run) => Ok(run::start(store, subject, &run, locks, direction, control).await),
        Err(failure) => {
            locks.release().await;
            Err(failure)
        }
    }
}

async fn check(config: &Config, job: &Job, mode: Mode, options: &RunOptions) -> Result<(), Failure> {
    let scope = Scope { mode, force_triggers: options.force_triggers, only_required: options.skip_preflight };
    let report = preflight::check(config, job, scope).await;
    if !report.passed() {
        return Err(Failure::Checks(report));
    }
    report.findings.iter().for_each(|finding| tracing::warn!("{}: {}", finding.subject, finding.message));
    Ok(())
}

/// Records a new run or takes one from the queue, and marks it as running. The caller holds the job's lock.
async fn claim(
    store: &Store,
    subject: JobOnSource<'_>,
    launch: &Launch,
    locks: &mut RunLocks<'_>,
) -> Result<Run, Failure> {
    let was_queued = matches!(launch, Launch::Queued(_));
    let id = match launch {
        Launch::Now(request) => plan::admit_on(store, subject, request).await?,
        Launch::Queued(id) => *id,
    };
    let run = store.runs().get(id).await?.filter(|run| run.binding.is_for(subject.source)).ok_or(Failure::NotQueued)?;
    let ready = async {
        job_log::ensure(locks.connection(), run.job_id).await?;
        if was_queued || run.plan_id.is_some() {
            plan::allow_start(store, subject, &run).await?;
        }
        Ok::<_, Failure>(())
    };
    if let Err(failure) = ready.await {
        // A terminal's run would stay queued forever, because no executor starts it.
        if run.origin == Origin::Terminal {
            store.queue().refuse(id, &failure.to_string(), failure.exit_code()).await.ok();
        }
        return Err(failure);
    }
    let token = locks.names.token.clone();
    let start = async || run.start(locks.connection(), subject.job, &token).await;
    let interrupted = retry_deadlocks(start).await?.ok_or(Failure::NotQueued)?;
    tracing::Span::current().record("run", id.0);
    if let Some(last) = interrupted.last() {
        tracing::warn!("Run {last} of this job was interrupted. Any unfinished batches are recovered first.");
    }
    Ok(run)
}
