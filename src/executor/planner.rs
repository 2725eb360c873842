//! Builds proposed plans, records the config's review rules, and finds the plans that have become stale. It runs on its
//! own thread, so that counting rows never delays the queue.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::{JoinHandle, LocalSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::timing::{ROUND, ROUND_TIMEOUT};
use crate::config::{Config, WatchedConfig};
use crate::mysql::{self, with_timeout};
use crate::plan::{self, RefreshDepth};
use crate::source;
use crate::store::plans::{Plan, PlanState};
use crate::store::{Origin, PlanId, Store};

/// How often the planner polls for new plans.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_CONCURRENT_BUILDS: usize = 2;
/// How often the servers are queried for changes to the tables of open plans.
const SERVER_CHECK_INTERVAL: Duration = Duration::from_secs(60);
/// How long a plan that does not match this config is left to other executors, which may have reloaded their config
/// earlier or later than this one.
const CONFIG_MISMATCH_GRACE: Duration = Duration::from_secs(5);

/// Runs the planner until shutdown, and then releases its unfinished plans for the next executor.
pub async fn serve(config: WatchedConfig, shutdown: CancellationToken) {
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        LocalSet::new().block_on(&runtime, async { Planner::new(&config.current(), shutdown).work(&config).await });
        runtime.shutdown_background();
        std::io::Result::Ok(())
    };
    if let Err(error) = tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other).flatten() {
        tracing::error!("this process cannot build plans until it is restarted: {error}");
    }
}

struct Planner {
    store: Store,
    shutdown: CancellationToken,
    builds: HashMap<PlanId, JoinHandle<()>>,
    /// The config whose review rules were recorded last.
    recorded: Option<Arc<Config>>,
    last_server_check: Instant,
}

impl Planner {
    fn new(config: &Config, shutdown: CancellationToken) -> Self {
        let (builds, recorded) = Default::default();
        Self { store: Store::new(config), shutdown, builds, recorded, last_server_check: Instant::now() }
    }

    async fn work(mut self, watched: &WatchedConfig) {
        let shutdown = self.shutdown.clone();
        let rounds = async {
            loop {
                let config = watched.current();
                // The executor's main loop already warns when the tracking tables are unreachable.
                if let Err(error) = with_timeout(ROUND_TIMEOUT, Box::pin(self.tick(&config))).await {
                    tracing::debug!("cannot check for plans, and will try again: {error}");
                    self.store = Store::new(&config);
                    tokio::time::sleep(ROUND).await;
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        shutdown.run_until_cancelled(rounds).await;
        let builds_ended = futures_util::future::join_all(self.builds.into_values());
        tokio::time::timeout(2 * ROUND, async { tokio::join!(builds_ended, self.store.close()) }).await.ok();
    }

    async fn tick(&mut self, config: &Arc<Config>) -> mysql::Result<()> {
        if !self.recorded.as_ref().is_some_and(|recorded| Arc::ptr_eq(recorded, config)) {
            plan::record_rules(&self.store, config, Origin::Dashboard).await?;
            self.recorded = Some(config.clone());
        }
        self.builds.retain(|_, build| !build.is_finished());
        let plans = plan::pending(&self.store, config).await?;
        for plan in plans.iter().filter(|plan| should_build(plan, config)) {
            if source::matches(&self.store, config, &plan.binding).await? {
                self.start(plan, config);
            }
        }
        if self.last_server_check.elapsed() >= SERVER_CHECK_INTERVAL {
            self.last_server_check = Instant::now();
            for plan in plans {
                plan::refresh(&self.store, config, plan, RefreshDepth::Servers).await?;
            }
        }
        Ok(())
    }

    fn start(&mut self, plan: &Plan, config: &Arc<Config>) {
        if self.builds.len() >= MAX_CONCURRENT_BUILDS || self.builds.contains_key(&plan.id) {
            return;
        }
        let (id, name, config, shutdown) = (plan.id, plan.job.clone(), config.clone(), self.shutdown.clone());
        let build = async move {
            // The build has its own pool, because a cancellation can interrupt it in the middle of a statement.
            let store = Store::new(&config);
            match Box::pin(plan::build(&store, &config, &config.jobs[&name], id, &shutdown)).await {
                Ok(Some(plan)) => tracing::info!("plan {id} is {}", plan.state),
                Ok(None) => {}
                Err(error) => tracing::warn!("plan {id} could not be built: {error}"),
            }
            store.close().await;
        };
        let span = tracing::error_span!("plan", job = plan.job, plan = id.0);
        self.builds.insert(id, tokio::task::spawn_local(build.instrument(span)));
    }
}

/// Whether this executor should build the plan. If the job has been edited, the build only fails with that reason.
fn should_build(plan: &Plan, config: &Config) -> bool {
    let matches_config =
        |job| plan.config_change(config, job).is_none() || plan.created_at.0 + CONFIG_MISMATCH_GRACE < plan.read_at.0;
    plan.state == PlanState::Building
        && plan.heartbeat_at.is_none()
        && config.jobs.get(&plan.job).is_some_and(matches_config)
}
