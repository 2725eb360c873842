//! Tells sources apart. A source is identified by its schema and its server's identity, and keeps its id when another
//! server replaces that one.

use std::time::{Duration, Instant};

use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::pool::{CachedSource, store_part};
use super::{Actor, UtcTime, audit_log};
use crate::mysql::{self, Endpoint};
use crate::row::hash;

/// How long an address is assumed to lead to the same source before the server is queried again.
const CACHE_LIFETIME: Duration = Duration::from_secs(10);

const SELECT: &str =
    "SELECT server_id, source_id, source_schema, server, address, client_host, is_read_only FROM rowferry_source";

/// A row of `rowferry_source`.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Source {
    /// Identifies this row: one schema on one server, seen at one address.
    pub server_id: String,
    /// Identifies the source. The rows of servers that replaced each other share it.
    pub source_id: String,
    pub source_schema: String,
    /// The server's identity. It is empty if the server could not be asked.
    pub server: String,
    pub address: String,
    /// The name of the client's machine if the address is a local one, and otherwise empty.
    client_host: String,
    is_read_only: bool,
}

/// Another source that has been used with these tracking tables.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct OtherSource {
    pub source_id: String,
    /// The address and schema at which its passes ran.
    pub place: String,
    pub last_pass_at: UtcTime,
}

impl Source {
    pub(super) const UNKNOWN_ADDRESS: &str = "unknown host";

    pub fn at(endpoint: &Endpoint, server: String, is_read_only: bool) -> Self {
        let (source_schema, address, client_host) =
            (endpoint.database.clone(), endpoint.to_string(), client_host(endpoint));
        let server_id = short_id(&[&source_schema, &server, &address, &client_host, &is_read_only.to_string()]);
        let source_id = if server.is_empty() { server_id.clone() } else { short_id(&[&source_schema, &server]) };
        Self { server_id, source_id, source_schema, server, address, client_host, is_read_only }
    }

    /// Returns the same source, without a server identity.
    pub(super) fn on_unknown_server(&self, endpoint: &Endpoint) -> Self {
        Self { source_id: self.source_id.clone(), ..Self::at(endpoint, String::new(), false) }
    }

    /// A placeholder for a source of which only the archive is known.
    pub(super) fn unknown(archive: &str) -> Self {
        let source_schema: String = format!("schema archived to {archive}").chars().take(64).collect();
        let (server_id, address) = (short_id(&[&source_schema]), Self::UNKNOWN_ADDRESS.to_owned());
        let (server, client_host, is_read_only) = Default::default();
        Self { source_id: server_id.clone(), server_id, source_schema, server, address, client_host, is_read_only }
    }

    /// Gives this server the id of the known source that it is or has replaced. `known` lists the sources with the same
    /// schema name, newest first.
    fn match_known(self, known: &[Self]) -> Self {
        let is_same_server = |other: &&Self| !self.server.is_empty() && other.server == self.server;
        let is_same_address =
            |other: &&Self| (&other.address, &other.client_host) == (&self.address, &self.client_host);
        // A replica that `copy-only` has read from may since have been promoted at its primary's address.
        let found = (known.iter().filter(|other| !other.is_read_only).find(is_same_server))
            .or_else(|| known.iter().find(is_same_address))
            .or_else(|| known.iter().find(is_same_server));
        match found {
            Some(found) if self.server.is_empty() => found.clone(),
            Some(found) => Self { source_id: found.source_id.clone(), ..self },
            None => self,
        }
    }

    pub fn location(&self) -> String {
        format!("{}/{}", self.address, self.source_schema)
    }
}

store_part! {
    /// The source servers that have been used with these tracking tables.
    Sources, sources
}

impl Sources<'_> {
    /// Gives a server that was just seen the id of the source that it is, or has replaced.
    pub async fn identify(self, seen: Source) -> mysql::Result<Source> {
        let sql = format!("{SELECT} WHERE source_schema = ? ORDER BY first_seen_at DESC");
        let known = sqlx::query_as(AssertSqlSafe(sql)).bind(&seen.source_schema).fetch_all(&self.store.pool).await?;
        Ok(seen.match_known(&known))
    }

    /// The id of the source that was recently found at the endpoint.
    pub fn cached_id(self, endpoint: &Endpoint) -> Option<String> {
        let cached = self.store.cached_source.lock().ok()?.clone()?;
        (cached.endpoint == *endpoint && cached.at.elapsed() < CACHE_LIFETIME).then_some(cached.source_id)
    }

    pub fn cache_id(self, endpoint: &Endpoint, source_id: &str) {
        if let Ok(mut cached) = self.store.cached_source.lock() {
            *cached =
                Some(CachedSource { endpoint: endpoint.clone(), at: Instant::now(), source_id: source_id.to_owned() });
        }
    }

    /// Returns the other sources on which a pass has run, for one job or for any.
    pub async fn others(self, current: &Source, job: Option<&str>) -> mysql::Result<Vec<OtherSource>> {
        let select = sqlx::query_as(
            "SELECT s.source_id, CONCAT(s.address, '/', s.source_schema) AS place, MAX(p.started_at) AS last_pass_at \
             FROM rowferry_pass p JOIN archiver_job j ON j.id = p.job_id \
             JOIN rowferry_binding b ON b.kind = 'pass' AND b.record_id = p.id \
             JOIN rowferry_source s ON s.server_id = b.server_id WHERE s.source_id <> ? AND (? IS NULL OR j.job_name = ?) \
             GROUP BY s.source_id, s.address, s.source_schema ORDER BY last_pass_at DESC",
        );
        Ok(select.bind(&current.source_id).bind(job).bind(job).fetch_all(&self.store.pool).await?)
    }

    /// Records that `current` has replaced another source, for all jobs.
    pub async fn adopt(self, current: &Source, other: &OtherSource, actor: &Actor) -> mysql::Result<()> {
        self.insert(current).await?;
        let (subject, detail) =
            (format!("source {}", current.location()), format!("as the successor of {}", other.place));
        let adopt = async |connection: &mut mysql::Connection| {
            let merge = sqlx::query("UPDATE rowferry_source SET source_id = ? WHERE source_id = ?");
            merge.bind(&other.source_id).bind(&current.source_id).execute(&mut *connection).await?;
            audit_log::add(connection, actor, "source.adopt", &subject, &detail).await
        };
        self.store.transaction(adopt).await
    }

    pub async fn insert(self, source: &Source) -> mysql::Result<()> {
        let insert = sqlx::query(
            "INSERT INTO rowferry_source (server_id, source_id, source_schema, server, address, client_host, is_read_only) \
             VALUES (?, ?, ?, ?, ?, ?, ?) ON DUPLICATE KEY UPDATE server_id = server_id",
        );
        let insert = insert.bind(&source.server_id).bind(&source.source_id).bind(&source.source_schema);
        let insert = insert.bind(&source.server).bind(&source.address).bind(&source.client_host);
        self.store.execute(insert.bind(source.is_read_only)).await?;
        Ok(())
    }
}

fn short_id(parts: &[&str]) -> String {
    hex::encode(&hash(parts.join("\0").as_bytes())[..8])
}

pub(super) fn client_host(endpoint: &Endpoint) -> String {
    if endpoint.is_local() { whoami::fallible::hostname().unwrap_or_default() } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(host: &str, server: &str, is_read_only: bool) -> Source {
        let endpoint = Endpoint { host: host.to_owned(), database: "shop".to_owned(), ..Endpoint::default() };
        Source::at(&endpoint, server.to_owned(), is_read_only)
    }

    #[test]
    fn a_source_is_matched_by_its_server_and_then_by_its_address() {
        let known = [seen("db", "one", false), seen("shard", "two", false), seen("replica", "three", true)];
        let index_of = |source: Source| known.iter().position(|known| known.source_id == source.source_id);
        assert_eq!(index_of(seen("alias", "one", false).match_known(&known)), Some(0));
        assert_eq!(index_of(seen("db", "new", false).match_known(&known)), Some(0));
        assert_eq!(index_of(seen("db", "two", false).match_known(&known)), Some(1));
        assert_eq!(index_of(seen("db", "three", false).match_known(&known)), Some(0));
        assert_eq!(index_of(seen("elsewhere", "new", false).match_known(&known)), None);
        assert_eq!(seen("db", "", false).match_known(&known), known[0]);
    }
}
