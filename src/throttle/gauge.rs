//! Reads how busy the source is.

use std::time::{Duration, Instant};

use super::probe::Probe;
use crate::mysql::{self, Endpoint, Flavor, Server};

const EVERY: Duration = Duration::from_millis(500);
/// The list of connections can be long.
const COUNT_REPLICAS_EVERY: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    /// `Threads_running`, without the statement that asks.
    pub threads: u64,
    /// Committed transactions whose old row versions are not purged yet. 0 where the account may not see it.
    pub history: u64,
}

pub struct Gauge {
    probe: Probe,
    pub load: mysql::Result<Load>,
    /// The connections that read the source's binlog.
    pub replicas: u64,
    read_at: Option<Instant>,
    counted_at: Option<Instant>,
}

impl Gauge {
    pub fn new(source: &Endpoint) -> Self {
        Self { probe: Probe::new(source), load: Ok(Load::default()), replicas: 0, read_at: None, counted_at: None }
    }

    /// Says whether it took a new reading.
    pub async fn read_load(&mut self) -> bool {
        let is_due = self.read_at.is_none_or(|last| last.elapsed() >= EVERY);
        if is_due {
            let mut answer = self.probe.ask(load_statement).await;
            if answer.as_ref().is_err_and(|error| !error.is_transient()) {
                answer = self.probe.ask(|_| THREADS).await;
            }
            self.load = answer.map(|rows| {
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
        if self.counted_at.is_none_or(|last| last.elapsed() >= COUNT_REPLICAS_EVERY) {
            let sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
            if let Some(count) = self.probe.ask(|_| sql).await.ok().and_then(|rows| rows.first()?.parse(0).ok()) {
                self.replicas = count;
            }
            self.counted_at = Some(Instant::now());
        }
    }

    pub async fn close(&mut self) {
        self.probe.close().await;
    }
}

const THREADS: &str = "SHOW GLOBAL STATUS LIKE 'Threads_running'";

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
