use std::collections::BTreeSet;

use super::queries::unless_denied;
use super::settings::Settings;
use crate::mysql::{self, Connection, Flavor, Server, TextRow, Version};
use crate::schema::like;

/// What a server replicates from other servers.
pub struct Replication {
    /// Includes stopped channels, because they can be started again. `None` if the account is not allowed to see them.
    pub channels: Option<Vec<Channel>>,
    /// Every server whose changes this server contains, including itself. `None` if GTIDs do not give a complete list.
    pub origins: Option<BTreeSet<String>>,
}

#[derive(Debug, Default)]
pub struct Channel {
    /// The upstream server's `host:port`.
    pub address: String,
    pub port: String,
    pub server_id: String,
    /// Empty on MariaDB.
    pub uuid: String,
    /// The `replicate-rewrite-db` rules. `None` if the server does not report them, as with MariaDB before 10.11.
    rewrites: Option<Vec<(String, String)>>,
    do_schemas: Vec<String>,
    ignore_schemas: Vec<String>,
    do_tables: Vec<String>,
    ignore_tables: Vec<String>,
    do_patterns: Vec<String>,
    ignore_patterns: Vec<String>,
}

impl Replication {
    pub async fn read(connection: &mut Connection, server: &Server, settings: &Settings) -> mysql::Result<Self> {
        let status = match server.flavor {
            Flavor::MariaDb => "SHOW ALL SLAVES STATUS",
            Flavor::MySql if server.version < Version(8, 0, 22) => "SHOW SLAVE STATUS",
            Flavor::MySql => "SHOW REPLICA STATUS",
        };
        let rows = unless_denied(mysql::query(connection, status).await)?;
        let channels = rows.map(|rows| rows.iter().map(Channel::from).collect::<Vec<_>>());
        let replicates = channels.as_ref().is_none_or(|channels| !channels.is_empty());
        let origins = match server.flavor {
            // uuid:1-5,uuid:1-9
            Flavor::MySql if settings.get("gtid_mode") == "ON" => {
                Some(origins(connection, "gtid_executed", ':', 0, settings.get("server_uuid")).await?)
            }
            // domain-server-sequence,domain-server-sequence
            Flavor::MariaDb if settings.is_on("log_bin") && (settings.is_on("log_slave_updates") || !replicates) => {
                Some(origins(connection, "gtid_binlog_state", '-', 1, settings.get("server_id")).await?)
            }
            _ => None,
        };
        Ok(Self { channels, origins })
    }
}

async fn origins(
    connection: &mut Connection,
    variable: &str,
    separator: char,
    field: usize,
    own: &str,
) -> mysql::Result<BTreeSet<String>> {
    let set = mysql::query_one(connection, format!("SELECT @@global.{variable}")).await?.text(0);
    let others = set.split(',').filter_map(|gtid| gtid.trim().split(separator).nth(field));
    Ok(others.chain([own]).filter(|origin| !origin.is_empty()).map(str::to_owned).collect())
}

impl From<&TextRow> for Channel {
    fn from(row: &TextRow) -> Self {
        let upstream = |field: &str| {
            row.named(&format!("Source_{field}")).or_else(|| row.named(&format!("Master_{field}"))).unwrap_or_default()
        };
        let list = |filter: &str| -> Vec<String> {
            let text = row.named(&format!("Replicate_{filter}")).unwrap_or_default();
            text.split(',').filter(|item| !item.is_empty()).map(str::to_owned).collect()
        };
        // MySQL prints `(from,to),(from,to)` and MariaDB `from->to,from->to`.
        let rewrites = list("Rewrite_DB");
        let names = rewrites.iter().flat_map(|item| item.split("->")).map(|name| name.trim_matches(['(', ')']).into());
        Self {
            address: format!("{}:{}", upstream("Host"), upstream("Port")),
            port: upstream("Port"),
            server_id: upstream("Server_Id"),
            uuid: upstream("UUID"),
            rewrites: row.named("Replicate_Rewrite_DB").map(|_| itertools::Itertools::tuples(names).collect()),
            do_schemas: list("Do_DB"),
            ignore_schemas: list("Ignore_DB"),
            do_tables: list("Do_Table"),
            ignore_tables: list("Ignore_Table"),
            do_patterns: list("Wild_Do_Table"),
            ignore_patterns: list("Wild_Ignore_Table"),
        }
    }
}

impl Channel {
    /// Whether a change to the table in the upstream's schema `from` is applied to the table in this server's schema
    /// `to`. If the answer depends on letter case, it is yes.
    pub fn carries(&self, from: &str, to: &str, table: &str) -> bool {
        let renamed = self.rewrites.iter().flatten().find(|(old, _)| old == from).map_or(from, |(_, new)| new);
        renamed.eq_ignore_ascii_case(to) && self.admits(to, table)
    }

    pub fn shows_rewrites(&self) -> bool {
        self.rewrites.is_some()
    }

    /// Whether the replication filters let changes to this server's table through. Filters apply after any rewrite.
    pub fn admits(&self, to: &str, table: &str) -> bool {
        let name = format!("{to}.{table}");
        let includes = |list: &[String], name: &str| list.iter().any(|item| item.eq_ignore_ascii_case(name));
        let excludes = |list: &[String], name: &str| list.iter().any(|item| item == name);
        let schema_passes = match self.do_schemas.is_empty() {
            true => !excludes(&self.ignore_schemas, to),
            false => includes(&self.do_schemas, to),
        };
        // The rules are in the order in which the server applies them, and the first one that matches decides.
        let rules = [
            (includes(&self.do_tables, &name), true),
            (excludes(&self.ignore_tables, &name), false),
            (self.do_patterns.iter().any(|pattern| like(&name.to_lowercase(), &pattern.to_lowercase())), true),
            (self.ignore_patterns.iter().any(|pattern| like(&name, pattern)), false),
        ];
        let otherwise = self.do_tables.is_empty() && self.do_patterns.is_empty();
        let table_passes = rules.iter().find(|(matches, _)| *matches).map_or(otherwise, |&(_, passes)| passes);
        schema_passes && table_passes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carries(channel: Channel) -> bool {
        channel.carries("shop", "shop", "orders")
    }

    #[test]
    fn filters_are_read_in_the_servers_order() {
        let list = |item: &str| vec![item.to_owned()];
        assert!(carries(Channel::default()));
        assert!(!carries(Channel { do_schemas: list("blog"), ..Channel::default() }));
        assert!(!carries(Channel { ignore_schemas: list("shop"), ..Channel::default() }));
        assert!(!carries(Channel { do_patterns: list("blog.%"), ..Channel::default() }));
        assert!(!carries(Channel { ignore_patterns: list("sh%.%"), ..Channel::default() }));
        assert!(carries(Channel {
            do_tables: list("shop.orders"),
            ignore_patterns: list("%.%"),
            ..Channel::default()
        }));
    }

    #[test]
    fn a_rewrite_moves_the_danger_to_another_schema() {
        let channel = Channel { rewrites: Some(vec![("shop".into(), "archive".into())]), ..Channel::default() };
        assert!(channel.carries("shop", "archive", "orders"));
        assert!(!carries(channel));
    }
}
