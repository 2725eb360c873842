use std::collections::BTreeMap;

use itertools::Itertools;

use crate::mysql::{self, Connection, Endpoint, ErrorClass, Server, literal};
use crate::schema::naming::NamingConvention;
use crate::schema::{self, ForeignKey, Table};

const STATEMENT_SECONDS: u32 = 30;

/// Reads the source's schema. Names and foreign keys are read at the start, and each table's definition when it is
/// first needed.
pub struct SchemaReader {
    pub connection: Connection,
    pub schema: String,
    pub names: Vec<String>,
    pub naming: NamingConvention,
    /// Pairs of a table name and a column name, for every column in the schema.
    pub columns: Vec<(String, String)>,
    /// The foreign keys within the schema, keyed by the child table.
    constraints: BTreeMap<String, Vec<ForeignKey>>,
    tables: BTreeMap<String, Table>,
}

impl SchemaReader {
    pub async fn open(endpoint: &Endpoint) -> mysql::Result<Self> {
        let (mut connection, schema) = (endpoint.connect().await?, endpoint.database.clone());
        let limit = Server::read(&mut connection).await?.limit_statement_time(STATEMENT_SECONDS);
        mysql::execute(&mut connection, format!("SET lock_wait_timeout = 3; {limit}")).await?;
        let names = schema::table_names(&mut connection, &schema).await?;
        let all: Vec<_> = names.iter().map(String::as_str).collect();
        let constraints =
            schema::foreign_keys(&mut connection, &schema, &all).await.map_err(|error| match error.class {
                ErrorClass::Denied => mysql::Error::unexpected(format!(
                    "the source's account is not allowed to read foreign keys. Run GRANT PROCESS ON *.* to {} \
                     ({error})",
                    endpoint.user
                )),
                _ => error,
            })?;
        let within = constraints.into_iter().filter(|key| !key.crosses_schemas());
        let constraints = within.into_group_map_by(|key| key.table.clone()).into_iter().collect();
        let sql = format!(
            "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = {}",
            literal(&schema)
        );
        let rows = mysql::query(&mut connection, sql).await?;
        let columns = rows.iter().map(|row| (row.text(0), row.text(1)));
        let columns = columns.filter(|(table, _)| names.binary_search(table).is_ok()).sorted().collect();
        Ok(Self {
            connection,
            schema,
            naming: NamingConvention::of(&names),
            names,
            columns,
            constraints,
            tables: BTreeMap::new(),
        })
    }

    pub async fn load(&mut self, names: impl IntoIterator<Item = &String>) -> mysql::Result<()> {
        let new: Vec<_> =
            names.into_iter().filter(|name| !self.tables.contains_key(*name)).map(String::as_str).unique().collect();
        self.tables.extend(schema::tables(&mut self.connection, &self.schema, &new).await?);
        Ok(())
    }

    /// A table that has been loaded, if the account can see it.
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.get(name)
    }

    pub fn constraints_of(&self, table: &str) -> &[ForeignKey] {
        self.constraints.get(table).map_or(&[], Vec::as_slice)
    }

    pub fn constraints_into(&self, table: &str) -> Vec<ForeignKey> {
        self.constraints.values().flatten().filter(|key| key.referenced_table == table).cloned().collect()
    }
}
