//! All SQL on the tracking tables.

mod accounts_schema;
mod batch;
mod binding;
mod control;
mod event;
mod held;
pub mod layouts;
mod ledger;
mod lifecycle;
mod migrate;
mod moment;
mod page;
mod pass;
mod progress;
mod root_list;
mod run;
mod stored;

pub mod admission;
pub mod audit_log;
pub mod checkpoints;
pub mod credentials;
pub mod history;
pub mod job_log;
pub mod locks;
pub mod plans;
pub mod queue;
pub mod run_history;
pub mod schedules;
pub mod sign_ins;
pub mod sources;
pub mod tally;
pub mod throughput;
pub mod trail;
mod unbound;
pub mod users;
pub mod validations;

use std::sync::{Arc, Mutex, Weak};

use sqlx::MySqlPool;
use sqlx::pool::PoolConnection;

pub use audit_log::Actor;
pub use batch::{BatchId, BatchState, BatchTable, Copies, KeyPart, Manifest, Recorded, Timings};
pub use binding::Binding;
pub use event::EventKind;
pub use held::Held;
pub use ledger::{Completion, Ledger, Rewrite, Unfinished, archived_by};
pub use lifecycle::Ending;
pub use moment::Moment;
pub use page::{Page, Slice};
pub use pass::{Pass, PassKey, is_ahead};
pub use progress::{Note, Progress, TableProgress};
pub use root_list::{ListPart, RootList};
pub use run::{Origin, Pace, RestoreSelection, Run, RunId, RunOptions, RunState, Wanted};
pub use stored::Json;

use crate::config::Config;
use crate::mysql::{self, Endpoint};

/// The tracking tables, for short reads and writes. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    endpoint: Endpoint,
    accounts_schema: String,
    /// As `rowferry_binding` names it.
    archive_schema: String,
    recognized: Arc<Mutex<Option<sources::Recognized>>>,
    pool: MySqlPool,
    /// The same pool, for as long as its own hook may look at it.
    _counted: Arc<MySqlPool>,
}

impl Store {
    /// Connects on first use. Call [`Self::migrate`] before anything that writes.
    pub fn new(config: &Config) -> Self {
        Self::with_connections(config, config.destination.max_connections)
    }

    pub fn with_connections(config: &Config, most: u32) -> Self {
        let endpoint = config.tracking();
        let (plain, most_idle) = (endpoint.pool(most), config.destination.max_idle_connections as usize);
        // sqlx has no such limit, and uses its connections in turn, so that in a busy pool none times out.
        let counted = Arc::new_cyclic(|own: &Weak<MySqlPool>| {
            let own = own.clone();
            let options = plain.options().clone().after_release(move |_, _| {
                let has_room = own.upgrade().is_some_and(|pool| pool.num_idle() < most_idle);
                Box::pin(async move { Ok(has_room) })
            });
            options.connect_lazy_with((*plain.connect_options()).clone())
        });
        Self {
            endpoint,
            accounts_schema: config.accounts_schema.clone(),
            archive_schema: binding::stored_archive(config).to_owned(),
            recognized: Arc::default(),
            pool: MySqlPool::clone(&counted),
            _counted: counted,
        }
    }

    /// Says goodbye on every connection, so that the server logs no aborted ones.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    async fn connection(&self) -> mysql::Result<PoolConnection<sqlx::MySql>> {
        Ok(self.pool.acquire().await?)
    }
}
