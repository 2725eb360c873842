use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::Connection as _;

use super::{Event, definitions, triggers};
use crate::mysql::{self, Endpoint, ErrorClass, IDENTITY, NOW_MICROS};

/// Which server and schema an address leads to, and how some tables are defined there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Footing {
    /// The address that it was reached at. Another address may lead to the same server.
    pub address: String,
    /// What the server says of itself.
    pub server: String,
    pub schema: String,
    /// A digest of each table's definition. A table that is not there is left out.
    pub tables: BTreeMap<String, String>,
    /// The DELETE triggers on those tables, each with a digest of what it does.
    #[serde(default)]
    pub delete_triggers: Vec<String>,
    /// The server's time at this reading, in microseconds since 1970.
    #[serde(skip)]
    pub now: i64,
}

impl Footing {
    pub async fn read(endpoint: &Endpoint, tables: &[&str]) -> mysql::Result<Self> {
        let (mut connection, _) = endpoint.connect_data().await?;
        let own = format!("SET lock_wait_timeout = 2; SELECT {IDENTITY}, {NOW_MICROS}");
        let own = mysql::query_one(&mut connection, own).await?;
        let triggers = triggers(&mut connection, &endpoint.database, tables).await?;
        let mut footing = Self {
            address: endpoint.to_string(),
            server: own.text(0),
            schema: endpoint.database.clone(),
            tables: BTreeMap::new(),
            delete_triggers: triggers.iter().filter(|t| t.event == Event::Delete).map(|t| t.signature()).collect(),
            now: own.parse(1)?,
        };
        for &table in tables {
            match definitions(&mut connection, &[table]).await {
                Err(error) if error.class == ErrorClass::Missing => {}
                digests => footing.tables.extend(digests?.pop().map(|digest| (table.to_owned(), digest))),
            }
        }
        connection.close().await.ok();
        Ok(footing)
    }

    /// What differs from an earlier reading, in words. `side` is what messages call this server.
    pub fn changes_since(&self, then: &Self, side: &str) -> Vec<String> {
        if self.server != then.server {
            return vec![format!("the {side} server changed from {} to {}", then.server, self.server)];
        } else if self.schema != then.schema {
            return vec![format!("the {side} schema changed from {} to {}", then.schema, self.schema)];
        }
        let changed = then.tables.iter().filter(|(table, digest)| self.tables.get(*table) != Some(digest));
        changed.map(|(table, _)| format!("the definition of table {table} changed in the {side}")).collect()
    }
}
