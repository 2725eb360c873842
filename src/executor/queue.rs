//! Decides which queued runs this executor tries now.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::crew::Crew;
use crate::config::Config;
use crate::mysql;
use crate::store::queue::LEASE_SECONDS;
use crate::store::{Origin, Run, RunId, RunState, Store};

/// Jobs that are scheduled for the same minute must not all load the source at once.
const MOST_AT_WORK: usize = 4;
/// How long a run that does not fit this config is left to executors that have read theirs sooner or later.
const GRACE: Duration = Duration::from_secs(5);
const CHANGED: &str = "The job's root, filter or relations have changed in the config since this run was asked for. \
    Nothing was done: launch the job again.";

#[derive(Default)]
pub struct Queue {
    /// Since when each run has been seen not to fit.
    misfits: HashMap<RunId, Instant>,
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
            let job = config.jobs.get(&run.job);
            let Some(job) = job.filter(|job| job.fingerprint() == run.job_fingerprint) else {
                let is_tended = run.heartbeat_age_ms.is_some_and(|age| age < 3000 * LEASE_SECONDS);
                if self.misfits.entry(run.id).or_insert_with(Instant::now).elapsed() > GRACE && !is_tended {
                    match job {
                        Some(_) => crew.refuse(store, config, run, CHANGED, 3).await?,
                        None => explain(store, run, "no executor has this job in its config").await?,
                    }
                }
                continue;
            };
            if let Some(ahead) = runs.iter().find(|other| is_ahead(other, run)) {
                explain(store, run, &format!("run {} of this job comes first", ahead.id)).await?;
            } else if runs.iter().filter(|run| crew.has(run.id) && loads_the_source(run, config)).count()
                >= MOST_AT_WORK
            {
                explain(store, run, &format!("the executor is at work on {MOST_AT_WORK} other runs")).await?;
            } else if run.heartbeat_age_ms.is_none_or(|age| age >= 1000 * LEASE_SECONDS) && store.lease(run.id).await? {
                crew.start(run, config, job);
            }
        }
        Ok(())
    }
}

/// A run that has gone silent is not in the way: if it is hung, its lock is, and that says more.
fn is_ahead(other: &Run, run: &Run) -> bool {
    other.job_id == run.job_id && if other.state == RunState::Queued { other.id < run.id } else { !other.is_stale() }
}

fn loads_the_source(run: &Run, config: &Config) -> bool {
    let window = config.jobs.get(&run.job).and_then(|job| job.window.as_ref());
    run.state != RunState::Paused && window.is_none_or(|window| window.is_open(Timestamp::now()))
}

async fn explain(store: &Store, run: &Run, reason: &str) -> mysql::Result<()> {
    if run.reason.as_deref() == Some(reason) { Ok(()) } else { store.keep_queued(run.id, reason).await }
}
