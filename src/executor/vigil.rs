//! Finds the runs whose process is dead or hung, and queues the interrupted ones again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::crew::{Crew, lock_holder};
use crate::config::{Config, Job};
use crate::mysql;
use crate::notify::{Courier, Notice};
use crate::store::locks::Lock;
use crate::store::{Origin, Run, RunId, RunState, Store};

/// A live run's heart beats every second.
const SILENT_MS: i64 = 2000;
/// After its server has restarted, a live run needs a moment to take its locks again.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(2);

pub struct Vigil {
    courier: Courier,
    /// Since when each run has been seen silent. `None` once people have been told.
    silent: HashMap<RunId, Option<Instant>>,
}

impl Vigil {
    pub fn new(courier: Courier) -> Self {
        Self { courier, silent: HashMap::new() }
    }

    pub async fn look(&mut self, store: &Store, config: &Config, crew: &Crew) -> mysql::Result<()> {
        let mut runs = store.unended_runs().await?;
        runs.retain(|run| run.state != RunState::Queued && run.heartbeat_age_ms > Some(SILENT_MS) && !crew.has(run.id));
        self.silent.retain(|id, _| runs.iter().any(|run| run.id == *id));
        for run in &runs {
            let since = *self.silent.entry(run.id).or_insert_with(|| Some(Instant::now()));
            if let Some(job) =
                config.jobs.get(&run.job).filter(|_| since.is_some_and(|since| since.elapsed() >= BENEFIT_OF_DOUBT))
            {
                self.examine(store, config, job, run).await?;
            }
        }
        Ok(())
    }

    async fn examine(&mut self, store: &Store, config: &Config, job: &Job, run: &Run) -> mysql::Result<()> {
        // Its lock on the root table is on its own source.
        if !store.is_about_source(&run.binding, config).await? {
            return Ok(());
        }
        // While the source is down, nothing could be resumed anyway.
        let Ok(holder) = lock_holder(config, job).await else { return Ok(()) };
        let holds_a_lock = holder.is_some_and(|holder| match holder.run {
            Some(holding) => holding.id == run.id,
            None => holder.lock == Lock::Job,
        });
        match (holds_a_lock, run.origin) {
            (true, _) if run.is_stale() => self.tell(store, config, run, Notice::stale_lock(run)).await?,
            // It stays as it is, so that the same command finds it, and says that it was cut short.
            (false, Origin::Terminal) if run.is_stale() => self.tell(store, config, run, Notice::run_died(run)).await?,
            (true, _) | (false, Origin::Terminal) => {}
            (false, _) => {
                if store.bury(run).await? {
                    tracing::warn!(job = run.job, run = run.id, "its process ended without notice");
                }
            }
        }
        Ok(())
    }

    async fn tell(&mut self, store: &Store, config: &Config, run: &Run, notice: Notice) -> mysql::Result<()> {
        if store.claim_notice(notice.occasion, run.id).await? {
            tracing::warn!(job = run.job, run = run.id, "{notice}");
            self.courier.send(config, &notice);
        }
        // A hung run of an executor is resumed once its process has been killed.
        if run.origin == Origin::Terminal {
            self.silent.insert(run.id, None);
        }
        Ok(())
    }
}

pub async fn resume(store: &Store, config: &Config) -> mysql::Result<()> {
    for run in store.resumable_runs().await?.iter().filter(|run| config.jobs.contains_key(&run.job)) {
        if let Some(id) = store.queue_again(run).await? {
            tracing::info!(job = run.job, run = id, "queued, to resume the work of run {}", run.id);
        }
    }
    Ok(())
}
