use std::collections::BTreeMap;

use super::place::Place;
use super::privileges::{self, RequiredPrivilege};
use super::queries::{session_timeouts, unless_denied, with_timeout};
use super::replication::Replication;
use super::settings::Settings;
use crate::config::{Config, Mode};
use crate::graph::Graph;
use crate::mysql::{self, Connection, Endpoint, Server, literal};
use crate::preflight::Scope;
use crate::preflight::report::Subject;
use crate::schema::{self, ForeignKey, Grants, Table, Trigger};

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
    /// The names of all tables in the schema. They are only read if one of the job's tables is missing, or if another
    /// table refers to one of them.
    pub table_names: Vec<String>,
    /// The foreign keys to and from the job's tables and the `referrers`. `None` if the account is not allowed to read
    /// them, or if they are not needed.
    pub constraints: Option<Vec<ForeignKey>>,
    /// The tables outside the job that refer to one of the job's tables.
    pub referrers: BTreeMap<String, Table>,
    pub triggers: Vec<Trigger>,
    pub denied: Vec<RequiredPrivilege>,
    pub replication: Replication,
}

impl Side {
    pub async fn read(place: Place, config: &Config, graph: &Graph, scope: Scope) -> mysql::Result<(Connection, Self)> {
        let endpoint = if place == Place::Source { &config.source.endpoint } else { &config.destination.endpoint };
        // Connect without a default schema, so that a missing schema is reported along with the other findings.
        let mut connection = endpoint.with_database("").connect().await?;
        let side = with_timeout(Self::read_on(&mut connection, place, endpoint, config, graph, scope)).await?;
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
        let tracking = (place == Place::Destination).then_some(config.tracking.database.as_str());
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

    /// Describes the server, as in `source db1:3306`.
    pub fn label(&self) -> String {
        format!("{} {}", self.place, self.endpoint)
    }

    /// Describes a table or a `table.column`, as in `source shop.orders`.
    pub(in crate::preflight) fn subject(&self, table: &str) -> Subject {
        Subject::in_table(table, format!("{} {}.{table}", self.place, self.schema))
    }

    pub(in crate::preflight) fn column_subject(&self, table: &str, column: &str) -> Subject {
        Subject::in_table(table, format!("{} {}.{table}.{column}", self.place, self.schema))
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

/// Sets the session's timeouts, and returns which of these schemas the account can see.
async fn start_session(
    connection: &mut Connection,
    server: &Server,
    schemas: [Option<&str>; 2],
) -> mysql::Result<Vec<String>> {
    let mut sql = session_timeouts(server);
    for name in schemas.into_iter().flatten().map(literal) {
        sql += &format!("; SELECT {name} FROM information_schema.schemata WHERE schema_name = {name}");
    }
    Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).collect())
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
