//! Decides which queued runs this executor tries now.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::crew::Crew;
use crate::config::{Config, Job};
use crate::engine::Turn;
use crate::mysql;
use crate::store::queue::LEASE_SECONDS;
use crate::store::{Origin, Run, RunId, RunState, Store};

/// Jobs that are scheduled for the same minute, or whose windows open together, must not all load the source at once.
const MOST_AT_WORK: usize = 4;
/// How long a run that does not fit this config is left to executors that have read theirs sooner or later.
const GRACE: Duration = Duration::from_secs(5);

pub struct Queue {
    /// Since when each run has been seen not to fit.
    misfits: HashMap<RunId, Instant>,
    places: Arc<Semaphore>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { misfits: HashMap::new(), places: Arc::new(Semaphore::new(MOST_AT_WORK)) }
    }
}

impl Queue {
    pub async fn start_due(&mut self, store: &Store, config: &Arc<Config>, crew: &mut Crew) -> mysql::Result<()> {
        let mut runs = store.unended_runs().await?;
        runs.retain(|run| run.state != RunState::Queued || run.origin != Origin::Terminal);
        self.misfits.retain(|id, _| runs.iter().any(|run| run.id == *id));
        for run in runs.iter().filter(|run| run.state == RunState::Queued) {
            if crew.has(run.id) {
                continue;
            }
            let job = match config.jobs.get(&run.job) {
                Some(job) if store.is_about_source(&run.binding, config).await? => job,
                _ => {
                    // Another executor that has it gives reasons of its own.
                    if self.is_left_over(run) && run.reason.is_none() {
                        let source = run.binding.source_name();
                        explain(
                            store,
                            run,
                            &format!("no executor has this job in its config, with the source {source}"),
                        )
                        .await?;
                    }
                    continue;
                }
            };
            if let Some(change) = change_since(run, config, job) {
                if self.is_left_over(run) {
                    let reason = format!(
                        "The config has changed since this run was asked for: {change}. Nothing was done: launch the job again."
                    );
                    crew.refuse(store, config, run, &reason, 3).await?;
                }
            } else if let Some(ahead) = runs.iter().find(|other| is_ahead(other, run)) {
                explain(store, run, &format!("run {} of this job comes first", ahead.id)).await?;
            } else if let Some(closed) = job.window_for(run.mode).and_then(|window| window.why_closed(Timestamp::now()))
            {
                explain(store, run, &closed).await?;
            } else if let Some(turn) = Turn::try_new(&self.places) {
                if run.heartbeat_age_ms.is_none_or(|age| age >= 1000 * LEASE_SECONDS) && store.lease(run.id).await? {
                    crew.start(run, config, job, turn);
                }
            } else {
                explain(store, run, &format!("the executor is at work on {MOST_AT_WORK} other runs")).await?;
            }
        }
        Ok(())
    }

    /// For a run that does not fit this config: whether no other executor seems to take it either.
    fn is_left_over(&mut self, run: &Run) -> bool {
        let is_tended = run.heartbeat_age_ms.is_some_and(|age| age < 3000 * LEASE_SECONDS);
        self.misfits.entry(run.id).or_insert_with(Instant::now).elapsed() > GRACE && !is_tended
    }
}

/// How the run would now differ from the one that was asked for.
fn change_since(run: &Run, config: &Config, job: &Job) -> Option<String> {
    let edited = "the job's root, filter or relations have changed";
    ((job.fingerprint() != run.job_fingerprint).then(|| edited.to_owned()))
        .or_else(|| run.binding.weaker_verification(job).filter(|_| run.mode.copies()))
        .or_else(|| run.binding.other_archive(config).filter(|_| run.mode.copies_to_archive()))
}

/// A run that has gone silent is not in the way: if it is hung, its lock is, and that says more. Nor is one that
/// waits for the executor of another source.
fn is_ahead(other: &Run, run: &Run) -> bool {
    let is_earlier = other.id < run.id && other.binding.source_id == run.binding.source_id;
    other.job_id == run.job_id && if other.state == RunState::Queued { is_earlier } else { !other.is_stale() }
}

async fn explain(store: &Store, run: &Run, reason: &str) -> mysql::Result<()> {
    if run.reason.as_deref() == Some(reason) { Ok(()) } else { store.keep_queued(run.id, reason).await }
}
