//! Tells sources apart. One is known by its schema and its server's identity, and lives on in that server's successors.

use std::time::{Duration, Instant};

use serde::Serialize;
use sqlx::{AssertSqlSafe, Connection as _};

use super::{Actor, Binding, Moment, Store, audit_log};
use crate::config::Config;
use crate::mysql::{self, Endpoint, IDENTITY};
use crate::row::hash;

/// How long a page or the queue waits for the source to say who it is.
const BRIEF_WAIT: Duration = Duration::from_secs(2);
/// How long the answer is then taken to hold.
const REMEMBER_FOR: Duration = Duration::from_secs(10);

const SELECT: &str =
    "SELECT server_id, source_id, source_schema, server, address, client_host, is_read_only FROM rowferry_source";

/// A row of `rowferry_source`.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Source {
    pub server_id: String,
    pub source_id: String,
    pub source_schema: String,
    /// Empty where the server has not said who it is.
    pub server: String,
    pub address: String,
    client_host: String,
    is_read_only: bool,
}

/// What to do where the source does not answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfSilent {
    Fail,
    /// Take it for the server that was last seen at its address. A run asks again before it starts.
    GoByAddress,
}

/// Another source that has worked with these tracking tables.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct OtherSource {
    pub source_id: String,
    /// The address and schema of its last pass.
    pub place: String,
    pub last_pass_at: Moment,
}

/// The id of the source that an endpoint led to, and when.
pub(super) type Recognized = (Endpoint, Instant, String);

impl Source {
    pub(super) const UNKNOWN_ADDRESS: &str = "unknown host";

    fn at(endpoint: &Endpoint, server: String, is_read_only: bool) -> Self {
        let (source_schema, address, client_host) =
            (endpoint.database.clone(), endpoint.to_string(), client_host(endpoint));
        let server_id = short_id(&[&source_schema, &server, &address, &client_host, &is_read_only.to_string()]);
        let source_id = if server.is_empty() { server_id.clone() } else { short_id(&[&source_schema, &server]) };
        Self { server_id, source_id, source_schema, server, address, client_host, is_read_only }
    }

    /// This source on a server that is not known.
    pub(super) fn on_unknown_server(&self, endpoint: &Endpoint) -> Self {
        Self { source_id: self.source_id.clone(), ..Self::at(endpoint, String::new(), false) }
    }

    /// A source of which only its archive is known.
    pub(super) fn unknown(archive: &str) -> Self {
        let source_schema: String = format!("schema archived to {archive}").chars().take(64).collect();
        let (server_id, address) = (short_id(&[&source_schema]), Self::UNKNOWN_ADDRESS.to_owned());
        let (server, client_host, is_read_only) = Default::default();
        Self { source_id: server_id.clone(), server_id, source_schema, server, address, client_host, is_read_only }
    }

    /// Gives it the id of the source that it is, or succeeds. `known` are those with its schema's name, latest first.
    fn among(self, known: &[Self]) -> Self {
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

    pub fn place(&self) -> String {
        format!("{}/{}", self.address, self.source_schema)
    }
}

impl Store {
    /// Which source the config leads to. It records nothing.
    pub async fn recognize(&self, config: &Config, if_silent: IfSilent) -> mysql::Result<Source> {
        let endpoint = &config.source.endpoint;
        let seen = match if_silent {
            IfSilent::Fail => introduce(endpoint).await?,
            IfSilent::GoByAddress => (mysql::within(BRIEF_WAIT, introduce(endpoint)).await)
                .unwrap_or_else(|_| Source::at(endpoint, String::new(), false)),
        };
        let sql = format!("{SELECT} WHERE source_schema = ? ORDER BY first_seen_at DESC");
        let known = sqlx::query_as(AssertSqlSafe(sql)).bind(&endpoint.database).fetch_all(&self.pool).await?;
        Ok(seen.among(&known))
    }

    /// Like [`Self::recognize`], for one that records are about to be made for.
    pub async fn register_source(&self, config: &Config, if_silent: IfSilent) -> mysql::Result<Source> {
        let source = self.recognize(config, if_silent).await?;
        self.insert_source(&source).await?;
        self.claim_unbound(config, &source).await?;
        Ok(source)
    }

    /// Whether a record is about the config's source. The source is asked only where the addresses differ.
    pub async fn is_about_source(&self, binding: &Binding, config: &Config) -> mysql::Result<bool> {
        let endpoint = &config.source.endpoint;
        if binding.source_id.is_none() || binding.is_at(endpoint) {
            return Ok(true);
        }
        let remembered = self.recognized.lock().ok().and_then(|last| last.clone());
        let id = match remembered.filter(|(asked, at, _)| asked == endpoint && at.elapsed() < REMEMBER_FOR) {
            Some((.., id)) => id,
            None => {
                let id = self.recognize(config, IfSilent::GoByAddress).await?.source_id;
                if let Ok(mut last) = self.recognized.lock() {
                    *last = Some((endpoint.clone(), Instant::now(), id.clone()));
                }
                id
            }
        };
        Ok(binding.source_id == Some(id))
    }

    /// The other sources that have had a pass, of one job or of any.
    pub async fn other_sources(&self, own: &Source, job: Option<&str>) -> mysql::Result<Vec<OtherSource>> {
        let select = sqlx::query_as(
            "SELECT s.source_id, CONCAT(s.address, '/', s.source_schema) AS place, MAX(p.started_at) AS last_pass_at \
             FROM rowferry_pass p JOIN archiver_job j ON j.id = p.job_id \
             JOIN rowferry_binding b ON b.kind = 'pass' AND b.record_id = p.id \
             JOIN rowferry_source s ON s.server_id = b.server_id WHERE s.source_id <> ? AND (? IS NULL OR j.job_name = ?) \
             GROUP BY s.source_id, s.address, s.source_schema ORDER BY last_pass_at DESC",
        );
        Ok(select.bind(&own.source_id).bind(job).bind(job).fetch_all(&self.pool).await?)
    }

    /// Makes `own` the successor of another source, for all jobs.
    pub async fn adopt_source(&self, own: &Source, other: &OtherSource, actor: &Actor) -> mysql::Result<()> {
        self.insert_source(own).await?;
        let mut transaction = self.pool.begin().await?;
        let merge = sqlx::query("UPDATE rowferry_source SET source_id = ? WHERE source_id = ?");
        merge.bind(&other.source_id).bind(&own.source_id).execute(&mut *transaction).await?;
        let (subject, detail) = (format!("source {}", own.place()), format!("as the successor of {}", other.place));
        audit_log::add(&mut transaction, actor, "source.adopt", &subject, &detail).await?;
        Ok(transaction.commit().await?)
    }

    pub(super) async fn insert_source(&self, source: &Source) -> mysql::Result<()> {
        let insert = sqlx::query(
            "INSERT INTO rowferry_source (server_id, source_id, source_schema, server, address, client_host, is_read_only) \
             VALUES (?, ?, ?, ?, ?, ?, ?) ON DUPLICATE KEY UPDATE server_id = server_id",
        );
        let insert = insert.bind(&source.server_id).bind(&source.source_id).bind(&source.source_schema);
        let insert = insert.bind(&source.server).bind(&source.address).bind(&source.client_host);
        insert.bind(source.is_read_only).execute(&self.pool).await?;
        Ok(())
    }
}

fn short_id(parts: &[&str]) -> String {
    hex::encode(&hash(parts.join("\0").as_bytes())[..8])
}

pub(super) fn client_host(endpoint: &Endpoint) -> String {
    if endpoint.is_local() { whoami::fallible::hostname().unwrap_or_default() } else { String::new() }
}

async fn introduce(endpoint: &Endpoint) -> mysql::Result<Source> {
    let sql = format!("SELECT {IDENTITY}, @@read_only NOT IN ('0', 'OFF')");
    let (connection, rows) = endpoint.with_database("").connect_and(&sql).await?;
    connection.close().await.ok();
    Ok(Source::at(endpoint, rows[0].text(0), rows[0].flag(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(host: &str, server: &str, is_read_only: bool) -> Source {
        let endpoint = Endpoint { host: host.to_owned(), database: "shop".to_owned(), ..Endpoint::default() };
        Source::at(&endpoint, server.to_owned(), is_read_only)
    }

    #[test]
    fn a_source_goes_by_its_server_and_then_by_its_address() {
        let known = [seen("db", "one", false), seen("shard", "two", false), seen("replica", "three", true)];
        let is = |source: Source| known.iter().position(|known| known.source_id == source.source_id);
        assert_eq!(is(seen("alias", "one", false).among(&known)), Some(0));
        assert_eq!(is(seen("db", "new", false).among(&known)), Some(0));
        assert_eq!(is(seen("db", "two", false).among(&known)), Some(1));
        assert_eq!(is(seen("db", "three", false).among(&known)), Some(0));
        assert_eq!(is(seen("elsewhere", "new", false).among(&known)), None);
        assert_eq!(seen("db", "", false).among(&known), known[0]);
    }
}
