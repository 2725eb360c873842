//! Works through the queue in the tracking tables, resumes interrupted runs, and fires schedules.
//!
//! Any number of executors may share the tables. Whatever two of them might both do is decided there, by a unique key,
//! a conditional update or the job's lock.

mod crew;
mod planner;
mod queue;
mod reviews;
mod schedules;
mod vigil;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::config::{Config, Watched};
use crate::mysql::{self, within};
use crate::notify::Courier;
use crate::store::Store;
use crew::Crew;
pub use crew::{JobLogger, STACK_BYTES};
use queue::Queue;
use reviews::Reviews;
use schedules::Schedules;
use vigil::Vigil;

/// How soon a queued run is noticed.
const TICK: Duration = Duration::from_millis(200);
/// How often the rest is looked at.
const ROUND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);
/// Apart from those of its runs.
const CONNECTIONS: u32 = 2;

/// Works until the shutdown, and then lets each run finish its batches. It outlasts any database that goes down.
pub async fn serve(config: Watched, logger: JobLogger, shutdown: CancellationToken) {
    let courier = Courier::default();
    let mut executor = Executor {
        store: Store::with_connections(&config.current(), CONNECTIONS),
        crew: Crew::new(logger, courier.clone(), shutdown.clone()),
        vigil: Vigil::new(courier.clone()),
        reviews: Reviews::new(courier.clone()),
        queue: Queue::default(),
        schedules: Schedules::default(),
        last_round: None,
    };
    tokio::join!(
        shutdown.run_until_cancelled(executor.work(&config)),
        planner::serve(config.clone(), shutdown.clone())
    );
    // What was cut off may have left a connection in the middle of a statement.
    executor.reconnect(&config.current()).await;
    executor.crew.finish(&executor.store).await;
    executor.reconnect(&config.current()).await;
    courier.finish().await;
}

struct Executor {
    store: Store,
    crew: Crew,
    queue: Queue,
    vigil: Vigil,
    schedules: Schedules,
    reviews: Reviews,
    /// `None` until the tables are known to be there.
    last_round: Option<Instant>,
}

impl Executor {
    async fn work(&mut self, watched: &Watched) {
        let mut is_down = false;
        loop {
            let config = watched.current();
            let outcome = within(PATIENCE, Box::pin(self.tick(&config))).await;
            match (&outcome, std::mem::replace(&mut is_down, outcome.is_err())) {
                (Err(error), false) => tracing::warn!("the executor waits for the tracking tables: {error}"),
                (Ok(()), true) => tracing::info!("the executor has the tracking tables again"),
                _ => {}
            }
            if is_down {
                self.reconnect(&config).await;
            }
            tokio::time::sleep(if is_down { ROUND } else { TICK }).await;
        }
    }

    async fn tick(&mut self, config: &Arc<Config>) -> mysql::Result<()> {
        self.crew.collect(&self.store).await;
        if self.last_round.is_none() {
            self.store.migrate().await?;
        }
        if self.last_round.is_none_or(|last| last.elapsed() >= ROUND) {
            self.vigil.look(&self.store, config, &self.crew).await?;
            vigil::resume(&self.store, config).await?;
            Box::pin(self.reviews.follow(&self.store, config)).await?;
            Box::pin(self.schedules.fire_due(&self.store, config)).await?;
            self.last_round = Some(Instant::now());
        }
        self.queue.start_due(&self.store, config, &mut self.crew).await
    }

    async fn reconnect(&mut self, config: &Config) {
        let old = std::mem::replace(&mut self.store, Store::with_connections(config, CONNECTIONS));
        self.last_round = None;
        tokio::time::timeout(ROUND, old.close()).await.ok();
    }
}
