use std::collections::HashMap;

use crate::mysql::{self, Connection};

/// Uses SHOW rather than `SELECT @@name`, because no server has all of these variables.
const QUERY: &str = "SHOW GLOBAL VARIABLES WHERE variable_name IN ('binlog_format', 'gtid_mode', \
    'group_replication_group_name', 'innodb_flush_log_at_trx_commit', 'innodb_read_only', 'log_bin', \
    'log_slave_updates', 'lower_case_table_names', 'port', 'read_only', 'server_id', 'server_uuid', 'sync_binlog', \
    'transaction_read_only', 'tx_read_only', 'wsrep_on'); \
    SHOW GLOBAL STATUS WHERE variable_name IN ('innodb_redo_log_enabled', 'wsrep_cluster_state_uuid')";

/// The server's variables that the checks read.
#[derive(Debug, Default)]
pub struct Settings(HashMap<String, String>);

impl Settings {
    pub async fn read(connection: &mut Connection) -> mysql::Result<Self> {
        let rows = mysql::query(connection, QUERY).await?;
        Ok(Self(rows.iter().map(|row| (row.text(0).to_lowercase(), row.text(1))).collect()))
    }

    /// Returns an empty string if the server has no such variable.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn is_on(&self, name: &str) -> bool {
        !matches!(self.get(name), "" | "OFF" | "0")
    }

    /// Whether a replica could receive this server's changes. In a cluster, they can be in another member's binary log.
    pub fn may_feed_replicas(&self) -> bool {
        self.is_on("log_bin") || self.cluster().is_some()
    }

    /// The name that all members of a Galera cluster or a replication group share.
    pub fn cluster(&self) -> Option<&str> {
        let name = if self.is_on("wsrep_on") { "wsrep_cluster_state_uuid" } else { "group_replication_group_name" };
        Some(self.get(name)).filter(|name| !name.is_empty())
    }
}
