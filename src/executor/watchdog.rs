//! Finds the runs whose process is dead or hung, and queues the interrupted ones again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::run_threads::{RunThreads, lock_holder};
use crate::config::{Config, Job};
use crate::locks::Lock;
use crate::notify::{Notice, Notifier};
use crate::store::{Origin, Run, RunId, RunState, Store};
use crate::{mysql, source};

/// A run is examined once its heartbeat is this old. A live run writes one every second.
const MISSED_HEARTBEAT_MS: i64 = 2000;
/// How long to wait before that, because a live run needs a moment to retake its locks after a server restart.
const RECONNECT_GRACE: Duration = Duration::from_secs(2);

pub struct Watchdog {
    notifier: Notifier,
    /// When each run was first seen without a heartbeat. It is `None` once a terminal's run has been reported.
    silent_since: HashMap<RunId, Option<Instant>>,
}

impl Watchdog {
    pub fn new(notifier: Notifier) -> Self {
        Self { notifier, silent_since: HashMap::new() }
    }

    pub async fn check_heartbeats(
        &mut self,
        store: &Store,
        config: &Config,
        run_threads: &RunThreads,
    ) -> mysql::Result<()> {
        let mut runs = store.runs().unended().await?;
        runs.retain(|run| {
            run.state != RunState::Queued
                && run.heartbeat_age_ms > Some(MISSED_HEARTBEAT_MS)
                && !run_threads.has(run.id)
        });
        self.silent_since.retain(|id, _| runs.iter().any(|run| run.id == *id));
        for run in &runs {
            let since = *self.silent_since.entry(run.id).or_insert_with(|| Some(Instant::now()));
            if let Some(job) =
                config.jobs.get(&run.job).filter(|_| since.is_some_and(|since| since.elapsed() >= RECONNECT_GRACE))
            {
                self.examine(store, config, job, run).await?;
            }
        }
        Ok(())
    }

    async fn examine(&mut self, store: &Store, config: &Config, job: &Job, run: &Run) -> mysql::Result<()> {
        // A run of another source cannot be judged here, because its lock on the root table is on that server.
        if !source::matches(store, config, &run.binding).await? {
            return Ok(());
        }
        // While the source is down, the run could not be resumed anyway.
        let Ok(holder) = lock_holder(config, job).await else { return Ok(()) };
        let holds_a_lock = holder.is_some_and(|holder| match holder.run {
            Some(holding) => holding.id == run.id,
            None => holder.lock == Lock::Job,
        });
        match (holds_a_lock, run.origin) {
            (true, _) if run.is_stale() => self.notify_once(store, config, run, Notice::stale_lock(run)).await?,
            // The run's state is left unchanged, so that repeating the command finds it and reports the interruption.
            (false, Origin::Terminal) if run.is_stale() => {
                self.notify_once(store, config, run, Notice::run_died(run)).await?
            }
            (true, _) | (false, Origin::Terminal) => {}
            (false, _) => {
                if store.queue().mark_interrupted(run).await? {
                    tracing::warn!(job = run.job, run = run.id.0, "the run's process exited unexpectedly");
                }
            }
        }
        Ok(())
    }

    async fn notify_once(&mut self, store: &Store, config: &Config, run: &Run, notice: Notice) -> mysql::Result<()> {
        if store.queue().claim_notice(notice.occasion, run.id.0).await? {
            tracing::warn!(job = run.job, run = run.id.0, "{notice}");
            self.notifier.send(config, &notice);
        }
        // An executor's run stays under watch, so that it is resumed once its hung process has been killed.
        if run.origin == Origin::Terminal {
            self.silent_since.insert(run.id, None);
        }
        Ok(())
    }
}

pub async fn resume_interrupted(store: &Store, config: &Config) -> mysql::Result<()> {
    for run in store.queue().resumable().await?.iter().filter(|run| config.jobs.contains_key(&run.job)) {
        if let Some(id) = store.queue().queue_resumption(run).await? {
            tracing::info!(job = run.job, run = id.0, "queued this run to resume the work of run {}", run.id);
        }
    }
    Ok(())
}
