//! Builds the plans that people propose, records the config's review rules, and finds the plans that have gone stale.
//! It has a thread of its own, so that counting rows never delays the queue.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::{JoinHandle, LocalSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{PATIENCE, ROUND};
use crate::config::{Config, Watched};
use crate::mysql::{self, within};
use crate::plan::{self, Look};
use crate::store::plans::{Plan, PlanId, PlanState};
use crate::store::{Origin, Store};

/// How soon a proposal is noticed.
const TICK: Duration = Duration::from_millis(100);
const MOST_AT_WORK: usize = 2;
/// How often the servers are asked whether a table has changed under an open plan.
const SERVERS_EVERY: Duration = Duration::from_secs(60);
/// How long a plan that does not fit this config is left to executors that have read theirs sooner or later.
const GRACE: Duration = Duration::from_secs(5);

/// Works until the shutdown, and then leaves its unfinished plans to the next executor.
pub async fn serve(config: Watched, shutdown: CancellationToken) {
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        LocalSet::new().block_on(&runtime, async { Planner::new(&config.current(), shutdown).work(&config).await });
        runtime.shutdown_background();
        std::io::Result::Ok(())
    };
    if let Err(error) = tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other).flatten() {
        tracing::error!("this process builds no more plans: {error}");
    }
}

struct Planner {
    store: Store,
    shutdown: CancellationToken,
    builds: HashMap<PlanId, JoinHandle<()>>,
    /// The config whose rules it has recorded.
    recorded: Option<Arc<Config>>,
    asked_servers: Instant,
}

impl Planner {
    fn new(config: &Config, shutdown: CancellationToken) -> Self {
        let (builds, recorded) = Default::default();
        Self { store: Store::new(config), shutdown, builds, recorded, asked_servers: Instant::now() }
    }

    async fn work(mut self, watched: &Watched) {
        let shutdown = self.shutdown.clone();
        let rounds = async {
            loop {
                let config = watched.current();
                // The executor's own loop tells people when the tracking tables are out of reach.
                if let Err(error) = within(PATIENCE, Box::pin(self.tick(&config))).await {
                    tracing::debug!("plans wait: {error}");
                    self.store = Store::new(&config);
                    tokio::time::sleep(ROUND).await;
                }
                tokio::time::sleep(TICK).await;
            }
        };
        shutdown.run_until_cancelled(rounds).await;
        let ends = futures_util::future::join_all(self.builds.into_values());
        tokio::time::timeout(2 * ROUND, async { tokio::join!(ends, self.store.close()) }).await.ok();
    }

    async fn tick(&mut self, config: &Arc<Config>) -> mysql::Result<()> {
        if !self.recorded.as_ref().is_some_and(|recorded| Arc::ptr_eq(recorded, config)) {
            self.store.record_rules(config, Origin::Dashboard).await?;
            self.recorded = Some(config.clone());
        }
        self.builds.retain(|_, build| !build.is_finished());
        let plans = plan::pending(&self.store, config).await?;
        for plan in plans.iter().filter(|plan| is_to_build(plan, config)) {
            if self.store.is_about_source(&plan.binding, config).await? {
                self.start(plan, config);
            }
        }
        if self.asked_servers.elapsed() >= SERVERS_EVERY {
            self.asked_servers = Instant::now();
            for plan in plans {
                plan::refresh(&self.store, config, plan, Look::Servers).await?;
            }
        }
        Ok(())
    }

    fn start(&mut self, plan: &Plan, config: &Arc<Config>) {
        if self.builds.len() >= MOST_AT_WORK || self.builds.contains_key(&plan.id) {
            return;
        }
        let (id, name, config, shutdown) = (plan.id, plan.job.clone(), config.clone(), self.shutdown.clone());
        let build = async move {
            // A pool of its own, since a cancellation cuts it off in the middle of a statement.
            let store = Store::new(&config);
            match Box::pin(plan::build(&store, (&config, &config.jobs[&name]), id, &shutdown)).await {
                Ok(Some(plan)) => tracing::info!("plan {id} is {}", plan.state),
                Ok(None) => {}
                Err(error) => tracing::warn!("plan {id} was not built: {error}"),
            }
            store.close().await;
        };
        let span = tracing::error_span!("plan", job = plan.job, plan = id);
        self.builds.insert(id, tokio::task::spawn_local(build.instrument(span)));
    }
}

/// One whose job has been edited is taken up only to say so.
fn is_to_build(plan: &Plan, config: &Config) -> bool {
    let fits = |job| plan.change_in(config, job).is_none() || plan.created_at.0 + GRACE < plan.read_at.0;
    plan.state == PlanState::Building && plan.heartbeat_at.is_none() && config.jobs.get(&plan.job).is_some_and(fits)
}
