//! Reads the identity of the source server, and matches it with the sources that the tracking tables know.

use std::time::Duration;

use sqlx::Connection as _;

use crate::config::Config;
use crate::mysql::{self, Endpoint, SERVER_IDENTITY};
use crate::store::sources::Source;
use crate::store::{Binding, Store};

/// How long a page or the queue waits for the source to identify itself.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// What to do if the source does not answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfUnreachable {
    Fail,
    /// Assume that it is the server that was last seen at its address. A run checks the identity again before it
    /// starts.
    AssumeLastSeen,
}

/// Finds out which source the config points to. It records nothing.
pub async fn identify(store: &Store, config: &Config, if_unreachable: IfUnreachable) -> mysql::Result<Source> {
    let endpoint = &config.source.endpoint;
    let seen = match if_unreachable {
        IfUnreachable::Fail => query_identity(endpoint).await?,
        IfUnreachable::AssumeLastSeen => (mysql::with_timeout(SHORT_TIMEOUT, query_identity(endpoint)).await)
            .unwrap_or_else(|_| Source::at(endpoint, String::new(), false)),
    };
    store.sources().identify(seen).await
}

/// Identifies the source and records it. Call this before creating any record that refers to the source.
pub async fn register(store: &Store, config: &Config, if_unreachable: IfUnreachable) -> mysql::Result<Source> {
    let source = identify(store, config, if_unreachable).await?;
    store.sources().insert(&source).await?;
    store.sources().claim_unbound(config, &source).await?;
    Ok(source)
}

/// Whether a record belongs to the config's source. The source is queried only if the addresses differ.
pub async fn matches(store: &Store, config: &Config, binding: &Binding) -> mysql::Result<bool> {
    let endpoint = &config.source.endpoint;
    if binding.source_id.is_none() || binding.is_at(endpoint) {
        return Ok(true);
    }
    let id = match store.sources().cached_id(endpoint) {
        Some(id) => id,
        None => {
            let id = identify(store, config, IfUnreachable::AssumeLastSeen).await?.source_id;
            store.sources().cache_id(endpoint, &id);
            id
        }
    };
    Ok(binding.source_id == Some(id))
}

async fn query_identity(endpoint: &Endpoint) -> mysql::Result<Source> {
    let sql = format!("SELECT {SERVER_IDENTITY}, @@read_only NOT IN ('0', 'OFF')");
    let (connection, rows) = endpoint.with_database("").connect_and(&sql).await?;
    connection.close().await.ok();
    Ok(Source::at(endpoint, rows[0].text(0), rows[0].flag(1)))
}
