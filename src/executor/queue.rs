//! Decides which queued runs this executor tries to start.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::run_threads::RunThreads;
use crate::config::{Config, Job};
use crate::engine::run::RunPermit;
use crate::exit_code::ExitCode;
use crate::store::runs::LEASE_SECONDS;
use crate::store::{Origin, Run, RunId, RunState, Store};
use crate::{mysql, plan, source};

/// This limit keeps jobs that are scheduled for the same minute, or whose windows open together, from all loading the
/// source at once.
const MAX_CONCURRENT_RUNS: usize = 4;
/// How long a run that does not match this config is left to other executors, which may have reloaded their config
/// earlier or later than this one.
const CONFIG_MISMATCH_GRACE: Duration = Duration::from_secs(5);

pub struct Queue {
    /// When each run was first found not to match this executor's config.
    mismatched_since: HashMap<RunId, Instant>,
    permits: Arc<Semaphore>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { mismatched_since: HashMap::new(), permits: Arc::new(Semaphore::new(MAX_CONCURRENT_RUNS)) }
    }
}

impl Queue {
    pub async fn start_due(
        &mut self,
        store: &Store,
        config: &Arc<Config>,
        run_threads: &mut RunThreads,
    ) -> mysql::Result<()> {
        let mut runs = store.runs().unended().await?;
        runs.retain(|run| run.state != RunState::Queued || run.origin != Origin::Terminal);
        self.mismatched_since.retain(|id, _| runs.iter().any(|run| run.id == *id));
        for run in runs.iter().filter(|run| run.state == RunState::Queued) {
            if run_threads.has(run.id) {
                continue;
            }
            let job = match config.jobs.get(&run.job) {
                Some(job) if source::matches(store, config, &run.binding).await? => job,
                _ => {
                    // An existing reason is kept, because it may come from another executor that does have the job.
                    if self.is_unclaimed(run) && run.reason.is_none() {
                        let source = run.binding.source_name();
                        set_wait_reason(
                            store,
                            run,
                            &format!("no executor has a config with this job and the source {source}"),
                        )
                        .await?;
                    }
                    continue;
                }
            };
            if let Some(change) = change_since_request(run, config, job) {
                if self.is_unclaimed(run) {
                    let reason = format!(
                        "The config has changed since this run was requested: {change}. \
                         Nothing was done. Start the job again."
                    );
                    run_threads.refuse(store, config, run, &reason, ExitCode::Check).await?;
                }
            } else if let Some(ahead) = runs.iter().find(|other| is_ahead(other, run)) {
                set_wait_reason(store, run, &format!("waiting for run {} of this job to end", ahead.id)).await?;
            } else if let Some(closed) = job.window_for(run.mode).and_then(|window| window.why_closed(Timestamp::now()))
            {
                set_wait_reason(store, run, &closed).await?;
            } else if let Some(permit) = RunPermit::try_new(&self.permits) {
                if run.heartbeat_age_ms.is_none_or(|age| age >= 1000 * LEASE_SECONDS)
                    && store.queue().lease(run.id).await?
                {
                    run_threads.start(run, config, job, permit);
                }
            } else {
                set_wait_reason(
                    store,
                    run,
                    &format!("the executor is busy with {MAX_CONCURRENT_RUNS} other runs, which is its limit"),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// Whether a run that does not match this config appears not to be handled by any other executor either.
    fn is_unclaimed(&mut self, run: &Run) -> bool {
        let has_recent_lease = run.heartbeat_age_ms.is_some_and(|age| age < 3000 * LEASE_SECONDS);
        self.mismatched_since.entry(run.id).or_insert_with(Instant::now).elapsed() > CONFIG_MISMATCH_GRACE
            && !has_recent_lease
    }
}

/// Describes how the job or its config has changed since the run was requested.
fn change_since_request(run: &Run, config: &Config, job: &Job) -> Option<String> {
    let edited = "the job's root table, filter or relations have changed";
    ((job.fingerprint() != run.job_fingerprint).then(|| edited.to_owned()))
        .or_else(|| plan::config_change(&run.binding, config, job, run.mode, run.mode.copies_to_archive()))
}

/// Whether `run` must wait for `other`. It does not wait for a run without a heartbeat: if that one is hung, it still
/// holds the lock, and the lock's message is more useful. Nor does it wait for a run that is queued for another source.
fn is_ahead(other: &Run, run: &Run) -> bool {
    let is_earlier = other.id < run.id && other.binding.source_id == run.binding.source_id;
    other.job_id == run.job_id && if other.state == RunState::Queued { is_earlier } else { !other.is_stale() }
}

async fn set_wait_reason(store: &Store, run: &Run, reason: &str) -> mysql::Result<()> {
    if run.reason.as_deref() == Some(reason) { Ok(()) } else { store.queue().set_wait_reason(run.id, reason).await }
}
