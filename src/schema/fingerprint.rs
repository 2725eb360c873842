use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::Connection as _;

use super::{Event, definition_digests, triggers};
use crate::mysql::{self, Endpoint, ErrorClass, NOW_MICROS, SERVER_IDENTITY};

/// The server and schema that an address led to, and how the job's tables were defined there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SchemaFingerprint {
    /// The address that was used to connect. Another address may lead to the same server.
    pub address: String,
    /// The host name, port and id that the server reports.
    pub server: String,
    pub schema: String,
    /// A hash of each table's definition. A table that does not exist is left out.
    pub tables: BTreeMap<String, String>,
    /// The DELETE triggers on those tables, each with a hash of its definition.
    #[serde(default)]
    pub delete_triggers: Vec<String>,
    /// The server's time when this was read, in microseconds since 1970.
    #[serde(skip)]
    pub now: i64,
}

impl SchemaFingerprint {
    pub async fn read(endpoint: &Endpoint, tables: &[&str]) -> mysql::Result<Self> {
        let (mut connection, _) = endpoint.connect_data().await?;
        let identity = format!("SET lock_wait_timeout = 2; SELECT {SERVER_IDENTITY}, {NOW_MICROS}");
        let identity = mysql::query_one(&mut connection, identity).await?;
        let triggers = triggers(&mut connection, &endpoint.database, tables).await?;
        let mut fingerprint = Self {
            address: endpoint.to_string(),
            server: identity.text(0),
            schema: endpoint.database.clone(),
            tables: BTreeMap::new(),
            delete_triggers: triggers.iter().filter(|t| t.event == Event::Delete).map(|t| t.signature()).collect(),
            now: identity.parse(1)?,
        };
        for &table in tables {
            match definition_digests(&mut connection, &[table]).await {
                Err(error) if error.class == ErrorClass::Missing => {}
                digests => fingerprint.tables.extend(digests?.pop().map(|digest| (table.to_owned(), digest))),
            }
        }
        connection.close().await.ok();
        Ok(fingerprint)
    }

    /// Describes each difference from an earlier fingerprint. `side` is the name that the messages use for this server.
    pub fn changes_since(&self, earlier: &Self, side: &str) -> Vec<String> {
        if self.server != earlier.server {
            return vec![format!("the {side} server changed from {} to {}", earlier.server, self.server)];
        } else if self.schema != earlier.schema {
            return vec![format!("the {side} schema changed from {} to {}", earlier.schema, self.schema)];
        }
        let changed = earlier.tables.iter().filter(|(table, digest)| self.tables.get(*table) != Some(digest));
        changed.map(|(table, _)| format!("the definition of table {table} changed in the {side}")).collect()
    }
}
