//! The runs of this process. Each has a thread of its own, since the engine's work cannot move between threads.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::Dispatch;

use crate::config::{Config, Job};
use crate::engine::{self, Control, Failure, Launch, Outcome, Turn};
use crate::mysql::{self, within};
use crate::notify::{Courier, Notice};
use crate::store::locks::{self, Holder};
use crate::store::{Run, RunId, RunState, Store};

/// For a thread that works on runs or plans: as much as a main thread has. The default is too little for their futures.
pub const STACK_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(5);
/// A server that stays read-only for longer is taken for a replica, and the run fails its checks.
const LONGEST_FAILOVER: Duration = Duration::from_secs(60);

/// Gives the logger for a job's runs, where the job has a `logging` block of its own.
pub type JobLogger = Box<dyn Fn(&Config, &Job) -> Option<Dispatch>>;

pub struct Crew {
    members: Vec<Member>,
    logger: JobLogger,
    courier: Courier,
    shutdown: CancellationToken,
}

struct Member {
    run: Run,
    config: Arc<Config>,
    thread: JoinHandle<Result<Outcome, Failure>>,
}

impl Crew {
    pub fn new(logger: JobLogger, courier: Courier, shutdown: CancellationToken) -> Self {
        Self { members: Vec::new(), logger, courier, shutdown }
    }

    pub fn has(&self, id: RunId) -> bool {
        self.members.iter().any(|member| member.run.id == id)
    }

    /// `job` is one of `config`'s.
    pub fn start(&mut self, run: &Run, config: &Arc<Config>, job: &Job, turn: Turn) {
        let (id, own_config, job, logger) = (run.id, config.clone(), job.clone(), (self.logger)(config, job));
        let control = Control { stop: self.shutdown.child_token(), turn: Some(Arc::new(turn)), ..Control::default() };
        let work = move || {
            let _logging = logger.as_ref().map(tracing::dispatcher::set_default);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(|error| Failure::Unreachable(format!("cannot start a runtime: {error}")))?;
            let outcome = runtime.block_on(attempt(&own_config, &job, id, &control));
            runtime.shutdown_background();
            outcome
        };
        match std::thread::Builder::new().name(format!("run {id}")).stack_size(STACK_BYTES).spawn(work) {
            Ok(thread) => self.members.push(Member { run: run.clone(), config: config.clone(), thread }),
            Err(error) => tracing::error!(job = run.job, run = id, "cannot start a thread: {error}"),
        }
    }

    /// Deals with the runs that have ended or could not start.
    pub async fn collect(&mut self, store: &Store) {
        while let Some(place) = self.members.iter().position(|member| member.thread.is_finished()) {
            let Member { run, config, thread } = self.members.swap_remove(place);
            // If this is not recorded, the run is still queued, and is tried again.
            if let Err(error) = within(PATIENCE, self.conclude(store, &config, &run, thread.join().ok())).await {
                tracing::debug!(job = run.job, run = run.id, "its outcome was not recorded: {error}");
            }
        }
    }

    /// After the shutdown, which each run has been told of.
    pub async fn finish(&mut self, store: &Store) {
        for Member { run, .. } in self.members.iter().filter(|member| !member.thread.is_finished()) {
            tracing::info!(job = run.job, run = run.id, "finishing current batch");
        }
        while !self.members.is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
            self.collect(store).await;
        }
    }

    /// `outcome` is `None` after a panic.
    async fn conclude(
        &self,
        store: &Store,
        config: &Config,
        run: &Run,
        outcome: Option<Result<Outcome, Failure>>,
    ) -> mysql::Result<()> {
        let (id, what) = (run.id, (run.job.as_str(), run.mode));
        let tell = |notice| self.courier.send(config, &notice);
        match outcome {
            // The next executor resumes it.
            Some(Ok(ended)) if ended.state == RunState::Stopped && self.shutdown.is_cancelled() => {}
            Some(Ok(ended)) => tell(Notice::run_ended(id, what, (ended.state, ended.exit_code), &ended.progress)),
            Some(Err(Failure::NotQueued)) => {}
            Some(Err(failure)) if may_pass(&failure, run) => store.keep_queued(id, &waiting_reason(&failure)).await?,
            Some(Err(failure)) => self.refuse(store, config, run, &failure.to_string(), failure.exit_code()).await?,
            None => {
                tell(Notice::run_ended(id, what, (RunState::Failed, 1), &run.progress));
                store
                    .fail_crashed(
                        id,
                        "Rowferry met an internal error, which its log has. Launch the job again to continue.",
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
        exit_code: u8,
    ) -> mysql::Result<()> {
        if store.refuse(run.id, reason, exit_code).await? {
            tracing::error!(job = run.job, run = run.id, "{reason}");
            self.courier.send(config, &Notice::run_refused(Some(run.id), (&run.job, run.mode), exit_code));
        }
        Ok(())
    }
}

/// The lock is looked at first: the engine would run all its checks on the source, at every try, before it found out.
async fn attempt(config: &Config, job: &Job, id: RunId, control: &Control) -> Result<Outcome, Failure> {
    match control.stop.run_until_cancelled(lock_holder(config, job)).await.ok_or(Failure::NotQueued)? {
        Ok(Some(holder)) => Err(Failure::Locked(Some(Box::new(holder)))),
        Err(error) if error.is_transient() => Err(error.into()),
        // Any other error is for the checks to explain.
        _ => engine::run(config, job, Launch::Queued(id), control).await,
    }
}

/// With a pool of its own, since it may be cut off in the middle of a statement.
pub async fn lock_holder(config: &Config, job: &Job) -> mysql::Result<Option<Holder>> {
    let look = async {
        let store = Store::new(config);
        let holder = locks::holder(&store, config, job).await;
        store.close().await;
        holder
    };
    within(PATIENCE, look).await
}

fn may_pass(failure: &Failure, run: &Run) -> bool {
    let is_young = jiff::Timestamp::now() < run.created_at.0 + LONGEST_FAILOVER;
    matches!(failure, Failure::Locked(_)) || failure.is_unreachable() || (failure.is_read_only() && is_young)
}

fn waiting_reason(failure: &Failure) -> String {
    match failure {
        _ if failure.is_read_only() => "a database is read-only".to_owned(),
        Failure::Checks(_) => "a database cannot be reached".to_owned(),
        other => other.to_string(),
    }
}
