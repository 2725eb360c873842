//! The executor's main loop, which polls the queue, the runs, the plans and the schedules in turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::queue::Queue;
use super::reviews::Reviews;
use super::run_threads::{JobLogger, RunThreads};
use super::schedules::Schedules;
use super::timing::{ROUND, ROUND_TIMEOUT};
use super::watchdog::Watchdog;
use super::{planner, watchdog};
use crate::config::{Config, WatchedConfig};
use crate::mysql::{self, with_timeout};
use crate::notify::Notifier;
use crate::store::Store;

/// How often the queue is polled.
const QUEUE_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The size of the executor's own connection pool. Its runs have their own connections.
const CONNECTIONS: u32 = 2;

/// Runs the executor until shutdown, and then lets each run finish its current batches. It survives database outages.
pub async fn serve(config: WatchedConfig, logger: JobLogger, shutdown: CancellationToken) {
    let notifier = Notifier::default();
    let mut executor = Executor {
        store: Store::with_connections(&config.current(), CONNECTIONS),
        run_threads: RunThreads::new(logger, notifier.clone(), shutdown.clone()),
        watchdog: Watchdog::new(notifier.clone()),
        reviews: Reviews::new(notifier.clone()),
        queue: Queue::default(),
        schedules: Schedules::default(),
        last_round: None,
    };
    tokio::join!(shutdown.run_until_cancelled(executor.run(&config)), planner::serve(config.clone(), shutdown.clone()));
    // The cancelled loop may have left a connection in the middle of a statement.
    executor.reconnect(&config.current()).await;
    executor.run_threads.finish(&executor.store).await;
    executor.reconnect(&config.current()).await;
    notifier.finish().await;
}

struct Executor {
    store: Store,
    run_threads: RunThreads,
    queue: Queue,
    watchdog: Watchdog,
    schedules: Schedules,
    reviews: Reviews,
    /// When the periodic checks last ran. It is `None` until the tracking tables are known to exist.
    last_round: Option<Instant>,
}

impl Executor {
    async fn run(&mut self, watched: &WatchedConfig) {
        let mut is_down = false;
        loop {
            let config = watched.current();
            let outcome = with_timeout(ROUND_TIMEOUT, Box::pin(self.tick(&config))).await;
            match (&outcome, std::mem::replace(&mut is_down, outcome.is_err())) {
                (Err(error), false) => {
                    tracing::warn!("the executor cannot use the tracking tables, and will keep trying: {error}")
                }
                (Ok(()), true) => tracing::info!("the executor can use the tracking tables again"),
                _ => {}
            }
            if is_down {
                self.reconnect(&config).await;
            }
            tokio::time::sleep(if is_down { ROUND } else { QUEUE_POLL_INTERVAL }).await;
        }
    }

    async fn tick(&mut self, config: &Arc<Config>) -> mysql::Result<()> {
        self.run_threads.collect(&self.store).await;
        if self.last_round.is_none() {
            self.store.migrate().await?;
        }
        if self.last_round.is_none_or(|last| last.elapsed() >= ROUND) {
            self.watchdog.check_heartbeats(&self.store, config, &self.run_threads).await?;
            watchdog::resume_interrupted(&self.store, config).await?;
            Box::pin(self.reviews.poll(&self.store, config)).await?;
            Box::pin(self.schedules.fire_due(&self.store, config)).await?;
            self.last_round = Some(Instant::now());
        }
        self.queue.start_due(&self.store, config, &mut self.run_threads).await
    }

    async fn reconnect(&mut self, config: &Config) {
        let old = std::mem::replace(&mut self.store, Store::with_connections(config, CONNECTIONS));
        self.last_round = None;
        tokio::time::timeout(ROUND, old.close()).await.ok();
    }
}
