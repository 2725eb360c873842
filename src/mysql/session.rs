//! Sessions in which rows are read and written exactly, and only through the indexes named.

use super::{Connection, Endpoint, Result, Server};

/// No literal of ours has a backslash. With a binlog, MySQL spells out every bound value, and does that several times
/// faster where it has only quotes to escape.
pub const DATA_MODE: &str = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES";
pub const LAX_DATA_MODE: &str = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES";

/// A statement that gives a data session back the zone and SQL mode that it started with, and fixes `NOW()`.
/// It suits only statements that read: the clock also stamps binlog events, which would falsify replica lag.
pub fn enter_client_settings(clock_micros: i64) -> String {
    let (seconds, micros) = (clock_micros / 1_000_000, clock_micros % 1_000_000);
    format!("SET time_zone = @client_zone, sql_mode = @client_mode, timestamp = {seconds}.{micros:06}")
}

pub fn leave_client_settings() -> String {
    format!("SET time_zone = '+00:00', sql_mode = '{DATA_MODE}', timestamp = DEFAULT")
}

impl Endpoint {
    /// A data session: UTC, a fixed SQL mode, and answers in the bytes that are stored.
    pub async fn connect_data(&self) -> Result<(Connection, Server)> {
        // Past the limits that are lifted here, the optimizer gives up a list of keys for a scan or a join.
        // Each kind of server reads only its own comment.
        let settings = format!(
            "SET @client_zone = @@time_zone, @client_mode = @@sql_mode; {}; \
             SET character_set_results = binary, eq_range_index_dive_limit = 4 \
             /*!80000 , range_optimizer_max_mem_size = 0, max_execution_time = 0 */ \
             /*M! , in_predicate_conversion_threshold = 0, max_statement_time = 0 */; {}",
            leave_client_settings(),
            Server::SELECT,
        );
        let (connection, rows) = self.connect_and(&settings).await?;
        Ok((connection, Server::from_row(&rows[0])?))
    }
}
