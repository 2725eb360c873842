//! All SQL on the tracking tables.

mod batch;
mod control;
mod event;
mod held;
mod ledger;
mod lifecycle;
mod migrate;
mod moment;
mod page;
mod pass;
mod progress;
mod run;
mod stored;

pub mod admission;
pub mod audit_log;
pub mod checkpoints;
pub mod credentials;
pub mod job_log;
pub mod locks;
pub mod plans;
pub mod queue;
pub mod run_history;
pub mod schedules;
pub mod sign_ins;
pub mod tally;
pub mod throughput;
pub mod trail;
pub mod users;
pub mod validations;

use sqlx::MySqlPool;
use sqlx::pool::PoolConnection;

pub use audit_log::Actor;
pub use batch::{BatchId, BatchState, BatchTable, Copies, KeyPart, Manifest, Recorded, Timings};
pub use event::EventKind;
pub use held::Held;
pub use ledger::{Completion, Ledger, Rewrite, archived_by};
pub use lifecycle::Ending;
pub use moment::Moment;
pub use page::{Page, Slice};
pub use pass::Pass;
pub use progress::{Progress, TableProgress};
pub use run::{Origin, Pace, RestoreSelection, Run, RunId, RunOptions, RunState, Wanted};
pub use stored::Json;

use crate::config::Config;
use crate::mysql::{self, Endpoint};

/// The tracking tables, for short reads and writes. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    endpoint: Endpoint,
    pool: MySqlPool,
}

impl Store {
    /// Connects on first use. Call [`Self::migrate`] before anything that writes.
    pub fn new(config: &Config) -> Self {
        Self::with_connections(config, config.destination.max_connections)
    }

    /// A pool that is used all the time grows to its limit, even if it is used for one thing at a time.
    pub fn with_connections(config: &Config, most: u32) -> Self {
        let endpoint = config.tracking();
        Self { pool: endpoint.pool(most), endpoint }
    }

    /// Says goodbye on every connection, so that the server logs no aborted ones.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    async fn connection(&self) -> mysql::Result<PoolConnection<sqlx::MySql>> {
        Ok(self.pool.acquire().await?)
    }
}
