use std::collections::BTreeMap;
use std::time::Duration;

use super::privileges::{self, Denied};
use super::replication::Replication;
use super::settings::Settings;
use crate::config::{Config, Mode};
use crate::graph::{Graph, Node};
use crate::mysql::{self, Connection, Endpoint, ErrorClass, Server, literal};
use crate::preflight::Scope;
use crate::schema::{self, ForeignKey, Grants, Table, Trigger};

const LOCK_WAIT_SECONDS: u32 = 2;
const STATEMENT_SECONDS: u32 = 10;
/// For a server that has stopped answering, and so enforces neither of the above.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    Source,
    Destination,
}

impl Place {
    pub fn sends(self, mode: Mode) -> bool {
        (self == Self::Source) != (mode == Mode::Restore)
    }

    /// The job's tables that a run in this mode touches here.
    pub fn needs(self, graph: &Graph, mode: Mode) -> impl Iterator<Item = &Node> {
        graph.tables.iter().filter(move |node| match (self, mode) {
            (Self::Destination, Mode::Purge) => false,
            (Self::Destination, _) | (_, Mode::Restore) => node.moves,
            (Self::Source, _) => true,
        })
    }
}

/// One server, as the job's account sees it.
pub struct Side {
    pub place: Place,
    pub endpoint: Endpoint,
    pub schema: String,
    pub server: Server,
    pub settings: Settings,
    pub grants: Grants,
    /// Which of the job's schemas exist here.
    pub schemas: Vec<String>,
    pub tables: BTreeMap<String, Table>,
    /// The schema's tables, read only when one of the job's is missing, or another refers to the job.
    pub table_names: Vec<String>,
    /// The constraints to and from the job's tables and the `referrers`. `None` where the account may not read
    /// them, or need not.
    pub constraints: Option<Vec<ForeignKey>>,
    /// The tables outside the job that refer to it.
    pub referrers: BTreeMap<String, Table>,
    pub triggers: Vec<Trigger>,
    pub denied: Vec<Denied>,
    pub replication: Replication,
}

impl Side {
    pub async fn read(place: Place, config: &Config, graph: &Graph, scope: Scope) -> mysql::Result<(Connection, Self)> {
        let endpoint = if place == Place::Source { &config.source.endpoint } else { &config.destination.endpoint };
        // Without a default schema, so that a missing one is a finding among the others.
        let mut connection = endpoint.with_database("").connect().await?;
        let side = patiently(Self::read_on(&mut connection, place, endpoint, config, graph, scope)).await?;
        Ok((connection, side))
    }

    async fn read_on(
        connection: &mut Connection,
        place: Place,
        endpoint: &Endpoint,
        config: &Config,
        graph: &Graph,
        scope: Scope,
    ) -> mysql::Result<Self> {
        let (schema, mode) = (endpoint.database.clone(), scope.mode);
        let server = Server::read(connection).await?;
        let tracking = (place == Place::Destination).then_some(config.job_schema.as_str());
        let schemas = start_session(connection, &server, [Some(schema.as_str()), tracking]).await?;
        let settings = Settings::read(connection).await?;

        let names: Vec<_> = place.needs(graph, mode).map(|node| node.name.as_str()).collect();
        let tables = schema::tables(connection, &schema, &names).await?;
        let enforced = place == Place::Source || (mode.copies() && !config.safety.disable_foreign_key_checks);
        let mut constraints = match enforced && mode != Mode::Restore {
            true => unless_denied(schema::foreign_keys(connection, &schema, &names).await)?,
            false => None,
        };
        let referrers = referrers(connection, &schema, &names, constraints.as_deref().unwrap_or_default()).await?;
        if !referrers.is_empty() {
            let all: Vec<_> = names.iter().copied().chain(referrers.keys().map(String::as_str)).collect();
            constraints = Some(schema::foreign_keys(connection, &schema, &all).await?);
        }
        let table_names = match (tables.len() < names.len() || !referrers.is_empty()) && schemas.contains(&schema) {
            true => unless_denied(schema::table_names(connection, &schema).await)?.unwrap_or_default(),
            false => Vec::new(),
        };
        let probes = privileges::needed(place, &schema, tracking, graph, mode);
        Ok(Self {
            grants: Grants::read(connection).await?,
            triggers: schema::triggers(connection, &schema, &names).await?,
            denied: privileges::denied(connection, probes).await?,
            replication: Replication::read(connection, &server, &settings).await?,
            endpoint: endpoint.clone(),
            place,
            schema,
            server,
            settings,
            schemas,
            tables,
            table_names,
            constraints,
            referrers,
        })
    }

    /// The table, if it exists and is a base table.
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.get(name).filter(|table| table.is_base_table())
    }

    /// `source db1:3306`
    pub fn label(&self) -> String {
        format!("{} {}", self.place, self.endpoint)
    }

    /// `source shop.orders`, for a table or a `table.column`.
    pub fn subject(&self, object: &str) -> String {
        format!("{} {}.{object}", self.place, self.schema)
    }

    /// A remedy that changes one of this side's tables.
    pub fn alter(&self, table: &str, change: &str) -> String {
        format!("ALTER TABLE {} {change};", mysql::qualified(&self.schema, table))
    }

    /// A remedy that gives this side's account a privilege.
    pub fn grant(&self, privileges: &str, object: &str) -> String {
        format!("GRANT {privileges} ON {object} TO {};", self.grants.account)
    }
}

/// Bounds every wait, and tells which of these schemas the account can see.
async fn start_session(
    connection: &mut Connection,
    server: &Server,
    schemas: [Option<&str>; 2],
) -> mysql::Result<Vec<String>> {
    let mut sql = bounded_waits(server);
    for name in schemas.into_iter().flatten().map(literal) {
        sql += &format!("; SELECT {name} FROM information_schema.schemata WHERE schema_name = {name}");
    }
    Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).collect())
}

/// Statements after which the server ends any wait for a lock, and any SELECT, that lasts.
pub fn bounded_waits(server: &Server) -> String {
    format!("SET lock_wait_timeout = {LOCK_WAIT_SECONDS}; {}", server.limit_statement_time(STATEMENT_SECONDS))
}

async fn referrers(
    connection: &mut Connection,
    schema: &str,
    own: &[&str],
    constraints: &[ForeignKey],
) -> mysql::Result<BTreeMap<String, Table>> {
    let mut names: Vec<_> =
        constraints.iter().filter(|key| key.schema == schema).map(|key| key.table.as_str()).collect();
    names.retain(|name| !own.contains(name));
    names.dedup();
    schema::tables(connection, schema, &names).await
}

pub fn unless_denied<T>(answer: mysql::Result<T>) -> mysql::Result<Option<T>> {
    match answer {
        Err(error) if error.class == ErrorClass::Denied => Ok(None),
        answer => answer.map(Some),
    }
}

/// Whether the server ended the statement because it waited for a lock, or ran, too long.
pub fn gave_up(error: &mysql::Error) -> bool {
    error.class == ErrorClass::Contention || matches!(error.number, Some(1969 | 3024))
}

/// After a failure here, the connection is good only for closing.
pub async fn patiently<T>(work: impl Future<Output = mysql::Result<T>>) -> mysql::Result<T> {
    mysql::within(PATIENCE, work).await
}
