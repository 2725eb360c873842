//! The runs of this process. Each has its own thread, because the engine's futures cannot move between threads.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::Dispatch;

use crate::config::{Config, Job};
use crate::engine::run::{Control, Outcome, RunPermit};
use crate::error::Failure;
use crate::exit_code::ExitCode;
use crate::launch::{self, Launch};
use crate::locks::{self, LockHolder};
use crate::mysql::{self, with_timeout};
use crate::notify::{Notice, Notifier};
use crate::store::{Run, RunId, RunState, Store};

/// The stack size of threads that work on runs or plans. It equals a main thread's, because the default is too small
/// for their futures.
pub const STACK_BYTES: usize = 8 << 20;
const TRACKING_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that stays read-only for longer than this is assumed to be a replica, and the run fails its checks.
const MAX_FAILOVER_TIME: Duration = Duration::from_secs(60);

/// Returns the logger for a job's runs, if the job has its own `logging` block.
pub type JobLogger = Box<dyn Fn(&Config, &Job) -> Option<Dispatch>>;

pub struct RunThreads {
    threads: Vec<RunThread>,
    logger: JobLogger,
    notifier: Notifier,
    shutdown: CancellationToken,
}

struct RunThread {
    run: Run,
    config: Arc<Config>,
    thread: JoinHandle<Result<Outcome, Failure>>,
}

impl RunThreads {
    pub fn new(logger: JobLogger, notifier: Notifier, shutdown: CancellationToken) -> Self {
        Self { threads: Vec::new(), logger, notifier, shutdown }
    }

    pub fn has(&self, id: RunId) -> bool {
        self.threads.iter().any(|running| running.run.id == id)
    }

    /// Starts a thread for the run. `job` must be one of the jobs in `config`.
    pub fn start(&mut self, run: &Run, config: &Arc<Config>, job: &Job, permit: RunPermit) {
        let (id, thread_config, job, logger) = (run.id, config.clone(), job.clone(), (self.logger)(config, job));
        let control =
            Control { stop: self.shutdown.child_token(), permit: Some(Arc::new(permit)), ..Control::default() };
        let work = move || {
            let _logging = logger.as_ref().map(tracing::dispatcher::set_default);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(|error| Failure::Unreachable(format!("cannot start a runtime: {error}")))?;
            let outcome = runtime.block_on(attempt(&thread_config, &job, id, &control));
            runtime.shutdown_background();
            outcome
        };
        match std::thread::Builder::new().name(format!("run {id}")).stack_size(STACK_BYTES).spawn(work) {
            Ok(thread) => self.threads.push(RunThread { run: run.clone(), config: config.clone(), thread }),
            Err(error) => tracing::error!(job = run.job, run = id.0, "cannot start a thread: {error}"),
        }
    }

    /// Joins the threads whose runs have ended or could not start, and handles their outcomes.
    pub async fn collect(&mut self, store: &Store) {
        while let Some(index) = self.threads.iter().position(|running| running.thread.is_finished()) {
            let RunThread { run, config, thread } = self.threads.swap_remove(index);
            // If recording fails, a run that could not start stays queued, and is tried again.
            if let Err(error) =
                with_timeout(TRACKING_TIMEOUT, self.handle_outcome(store, &config, &run, thread.join().ok())).await
            {
                tracing::debug!(job = run.job, run = run.id.0, "cannot record the run's outcome: {error}");
            }
        }
    }

    /// Waits for all runs to end. Call it after the shutdown token is cancelled, which tells each run to stop.
    pub async fn finish(&mut self, store: &Store) {
        for RunThread { run, .. } in self.threads.iter().filter(|running| !running.thread.is_finished()) {
            tracing::info!(job = run.job, run = run.id.0, "finishing current batch");
        }
        while !self.threads.is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
            self.collect(store).await;
        }
    }

    /// Records and announces the outcome of a run's thread. `outcome` is `None` if the thread panicked.
    async fn handle_outcome(
        &self,
        store: &Store,
        config: &Config,
        run: &Run,
        outcome: Option<Result<Outcome, Failure>>,
    ) -> mysql::Result<()> {
        let (id, job, mode) = (run.id, run.job.as_str(), run.mode);
        let notify = |notice| self.notifier.send(config, &notice);
        match outcome {
            // The shutdown stopped the run, and the next executor resumes it.
            Some(Ok(ended)) if ended.state == RunState::Stopped && self.shutdown.is_cancelled() => {}
            Some(Ok(ended)) => notify(Notice::run_ended(id, job, mode, ended.state, ended.exit_code, &ended.progress)),
            Some(Err(Failure::NotQueued)) => {}
            Some(Err(failure)) if is_temporary(&failure, run) => {
                store.queue().set_wait_reason(id, &waiting_reason(&failure)).await?
            }
            Some(Err(failure)) => self.refuse(store, config, run, &failure.to_string(), failure.exit_code()).await?,
            None => {
                notify(Notice::run_ended(id, job, mode, RunState::Failed, ExitCode::Failure, &run.progress));
                store
                    .queue()
                    .fail_crashed(
                        id,
                        "Rowferry had an internal error. See its log for details, and start the job again to continue.",
                    )
                    .await?;
            }
        }
        Ok(())
    }

    pub async fn refuse(
        &self,
        store: &Store,
        config: &Config,
        run: &Run,
        reason: &str,
        exit_code: ExitCode,
    ) -> mysql::Result<()> {
        if store.queue().refuse(run.id, reason, exit_code).await? {
            tracing::error!(job = run.job, run = run.id.0, "{reason}");
            self.notifier.send(config, &Notice::run_refused(Some(run.id), &run.job, run.mode, exit_code));
        }
        Ok(())
    }
}

/// Tries to start a run. It checks the lock first, because otherwise every attempt would run all preflight checks on
/// the source before it found that the job is locked.
async fn attempt(config: &Config, job: &Job, id: RunId, control: &Control) -> Result<Outcome, Failure> {
    match control.stop.run_until_cancelled(lock_holder(config, job)).await.ok_or(Failure::NotQueued)? {
        Ok(Some(holder)) => Err(Failure::Locked(Some(Box::new(holder)))),
        Err(error) if error.is_transient() => Err(error.into()),
        // The preflight checks explain any other error better.
        _ => launch::run(config, job, Launch::Queued(id), control).await,
    }
}

/// Returns the holder of the job's locks. It uses its own pool, because it may be cancelled in the middle of a
/// statement.
pub async fn lock_holder(config: &Config, job: &Job) -> mysql::Result<Option<LockHolder>> {
    let find_holder = async {
        let store = Store::new(config);
        let holder = locks::holder(&store, config, job).await;
        store.close().await;
        holder
    };
    with_timeout(TRACKING_TIMEOUT, find_holder).await
}

/// Whether the failure may go away by itself, so that the run should stay in the queue.
fn is_temporary(failure: &Failure, run: &Run) -> bool {
    let is_recent = jiff::Timestamp::now() < run.created_at.0 + MAX_FAILOVER_TIME;
    matches!(failure, Failure::Locked(_)) || failure.is_unreachable() || (failure.is_read_only() && is_recent)
}

fn waiting_reason(failure: &Failure) -> String {
    match failure {
        _ if failure.is_read_only() => "a database is read-only".to_owned(),
        Failure::Checks(_) => "a database cannot be reached".to_owned(),
        other => other.to_string(),
    }
}
