//! Reads how busy the source is, and how many replicas are connected to it.

use std::time::{Duration, Instant};

use super::probe::Probe;
use crate::mysql::{self, Endpoint, Flavor, Server};

const READ_LOAD_INTERVAL: Duration = Duration::from_millis(500);
/// Replicas are counted less often, because the process list can be long.
const COUNT_REPLICAS_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    /// `Threads_running`, not counting the status query itself.
    pub threads: u64,
    /// InnoDB's history list length: committed transactions whose old row versions have not been purged yet. It is 0 if
    /// the account is not allowed to read it.
    pub history: u64,
}

pub struct SourceMonitor {
    probe: Probe,
    pub load: mysql::Result<Load>,
    /// The number of connections that are reading the source's binlog.
    pub replicas: u64,
    read_at: Option<Instant>,
    counted_at: Option<Instant>,
}

impl SourceMonitor {
    pub fn new(source: &Endpoint) -> Self {
        Self { probe: Probe::new(source), load: Ok(Load::default()), replicas: 0, read_at: None, counted_at: None }
    }

    /// Reads the load if the last reading is old enough, and returns whether it did.
    pub async fn read_load(&mut self) -> bool {
        let is_due = self.read_at.is_none_or(|last| last.elapsed() >= READ_LOAD_INTERVAL);
        if is_due {
            let mut result = self.probe.query(load_statement).await;
            if result.as_ref().is_err_and(|error| !error.is_transient()) {
                result = self.probe.query(|_| THREADS_RUNNING_SQL).await;
            }
            self.load = result.map(|rows| {
                let is_threads = |row: &&mysql::TextRow| row.text(0).eq_ignore_ascii_case("Threads_running");
                let value = |row: Option<&mysql::TextRow>| row.and_then(|row| row.parse::<u64>(1).ok()).unwrap_or(0);
                let threads = value(rows.iter().find(is_threads)).saturating_sub(1);
                Load { threads, history: value(rows.iter().find(|row| !is_threads(row))) }
            });
            self.read_at = Some(Instant::now());
        }
        is_due
    }

    pub async fn count_replicas(&mut self) {
        if self.counted_at.is_none_or(|last| last.elapsed() >= COUNT_REPLICAS_INTERVAL) {
            let sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
            if let Some(count) = self.probe.query(|_| sql).await.ok().and_then(|rows| rows.first()?.parse(0).ok()) {
                self.replicas = count;
            }
            self.counted_at = Some(Instant::now());
        }
    }

    pub async fn close(&mut self) {
        self.probe.close().await;
    }
}

const THREADS_RUNNING_SQL: &str = "SHOW GLOBAL STATUS LIKE 'Threads_running'";

fn load_statement(server: &Server) -> &'static str {
    match server.flavor {
        Flavor::MariaDb => {
            "SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_running', 'Innodb_history_list_length')"
        }
        Flavor::MySql => {
            "SHOW GLOBAL STATUS LIKE 'Threads_running'; \
             SELECT name, `count` FROM information_schema.innodb_metrics WHERE name = 'trx_rseg_history_len'"
        }
    }
}
