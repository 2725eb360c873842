use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::Connection as _;

use super::definitions;
use crate::mysql::{self, Endpoint, ErrorClass, Flavor};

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
}

impl Footing {
    pub async fn read(endpoint: &Endpoint, tables: &[&str]) -> mysql::Result<Self> {
        let (mut connection, server) = endpoint.connect_data().await?;
        // Clones share an id, so it does not count alone.
        let id = if server.flavor == Flavor::MySql { "server_uuid" } else { "server_id" };
        let own = format!("SET lock_wait_timeout = 2; SELECT @@hostname, @@port, @@{id}");
        let own = mysql::query_one(&mut connection, own).await?;
        let mut footing = Self {
            address: endpoint.to_string(),
            server: format!("{}:{} ({id} {})", own.text(0), own.text(1), own.text(2)),
            schema: endpoint.database.clone(),
            tables: BTreeMap::new(),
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
