//! The pool of connections to the tracking tables.

use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use sqlx::mysql::{MySqlArguments, MySqlQueryResult};
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{Execute, MySql, MySqlPool};

use crate::config::Config;
use crate::mysql::{self, Connection, Endpoint, retry_deadlocks};

/// Declares a type that groups the statements on one subject, and the method of [`Store`] that returns it.
macro_rules! store_part {
    ($(#[$doc:meta])* $name:ident, $method:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a> {
            pub(in crate::store) store: &'a crate::store::Store,
        }

        impl crate::store::Store {
            $(#[$doc])*
            pub fn $method(&self) -> $name<'_> {
                $name { store: self }
            }
        }
    };
}
pub(super) use store_part;

/// The source that was last found at an address.
#[derive(Clone)]
pub(super) struct CachedSource {
    pub endpoint: Endpoint,
    pub at: Instant,
    pub source_id: String,
}

/// A connection pool for short reads and writes on the tracking tables. It is cheap to clone.
#[derive(Clone)]
pub struct Store {
    pub(super) endpoint: Endpoint,
    pub(super) accounts_schema: String,
    /// The archive's schema, in the form in which `rowferry_binding` stores it.
    pub(super) archive_schema: String,
    pub(super) cached_source: Arc<Mutex<Option<CachedSource>>>,
    pub(super) pool: MySqlPool,
    /// Keeps alive the weak reference through which the pool's `after_release` hook counts idle connections.
    _hook_pool: Arc<MySqlPool>,
}

impl Store {
    /// Creates a pool that connects on first use. Call `migrate` before anything that writes.
    pub fn new(config: &Config) -> Self {
        Self::with_connections(config, config.destination.max_connections)
    }

    pub fn with_connections(config: &Config, max_connections: u32) -> Self {
        let endpoint = config.tracking.clone();
        let (base_pool, max_idle) = (endpoint.pool(max_connections), config.destination.max_idle_connections as usize);
        // sqlx has no limit on idle connections. It also uses them in rotation, so in a busy pool none ever times out.
        let hook_pool = Arc::new_cyclic(|weak_pool: &Weak<MySqlPool>| {
            let weak_pool = weak_pool.clone();
            let options = base_pool.options().clone().after_release(move |_, _| {
                let has_room = weak_pool.upgrade().is_some_and(|pool| pool.num_idle() < max_idle);
                Box::pin(async move { Ok(has_room) })
            });
            options.connect_lazy_with((*base_pool.connect_options()).clone())
        });
        Self {
            endpoint,
            accounts_schema: config.accounts_schema.clone(),
            archive_schema: stored_archive(config).to_owned(),
            cached_source: Arc::default(),
            pool: MySqlPool::clone(&hook_pool),
            _hook_pool: hook_pool,
        }
    }

    /// Closes every connection cleanly, so that the server does not log aborted connections.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Succeeds if the tracking tables can be read.
    pub async fn ping(&self) -> mysql::Result<()> {
        sqlx::query("SELECT 1 FROM rowferry_run LIMIT 1").fetch_all(&self.pool).await?;
        Ok(())
    }

    pub async fn connection(&self) -> mysql::Result<PoolConnection<MySql>> {
        Ok(self.pool.acquire().await?)
    }

    /// Runs one statement that writes, and sends it again if it loses a deadlock.
    pub(super) async fn execute(&self, mut query: Query<'_, MySql, MySqlArguments>) -> mysql::Result<MySqlQueryResult> {
        let arguments = query.take_arguments().map_err(sqlx::Error::Encode)?.unwrap_or_default();
        let sql = query.sql();
        retry_deadlocks(async || Ok(sqlx::query_with(sql.clone(), arguments.clone()).execute(&self.pool).await?)).await
    }

    /// Runs statements in one transaction, and runs them again if it loses a deadlock.
    pub(super) async fn transaction<T>(
        &self,
        work: impl AsyncFn(&mut Connection) -> mysql::Result<T>,
    ) -> mysql::Result<T> {
        let attempt = async || {
            let mut transaction = self.pool.begin().await?;
            let value = work(&mut transaction).await?;
            transaction.commit().await?;
            Ok(value)
        };
        retry_deadlocks(attempt).await
    }
}

/// The config's archive schema as the tracking tables store it. It is empty if they share that schema, so that the
/// value stays correct when the schema is moved.
pub(super) fn stored_archive(config: &Config) -> &str {
    Some(config.archive_schema()).filter(|schema| *schema != config.tracking.database).unwrap_or_default()
}
