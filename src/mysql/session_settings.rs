//! Settings for data sessions, which read and write exact values and use only the indexes that a statement names.

use super::{Connection, Endpoint, Result, Server};

/// `NO_BACKSLASH_ESCAPES` is safe because none of our literals contains a backslash. It is set for speed: with a
/// binlog, MySQL converts every bound value to text, and does that several times faster when it only has to escape
/// quotes.
pub const DATA_MODE: &str = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES";
pub const LAX_DATA_MODE: &str = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES";

/// A statement that gives a data session back the time zone and SQL mode that it started with, and fixes `NOW()` at the
/// given time. Use it only for reads: the fixed time would also be written to binlog events, and make replicas report a
/// false lag.
pub fn enter_client_settings(clock_micros: i64) -> String {
    let (seconds, micros) = (clock_micros / 1_000_000, clock_micros % 1_000_000);
    format!("SET time_zone = @client_zone, sql_mode = @client_mode, timestamp = {seconds}.{micros:06}")
}

pub fn leave_client_settings() -> String {
    format!("SET time_zone = '+00:00', sql_mode = '{DATA_MODE}', timestamp = DEFAULT")
}

impl Endpoint {
    /// Opens a data session, which uses UTC and a fixed SQL mode, and returns text in the bytes in which it is stored.
    pub async fn connect_data(&self) -> Result<(Connection, Server)> {
        // When a list of keys exceeds the limits that are lifted here, the optimizer uses a scan or a join instead.
        // MySQL and MariaDB each run only their own versioned comment.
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
