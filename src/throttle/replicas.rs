//! Makes a run wait while a replica lags, has stopped or cannot be queried. If the lag cannot be measured, the run
//! waits.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use itertools::Itertools;

use super::probe::Probe;
use crate::config::Replication;
use crate::mysql::{ErrorClass, Flavor, Server, TextRow, Version};

pub struct ReplicaMonitor {
    settings: Replication,
    probes: Vec<Probe>,
    last_check: Option<CachedCheck>,
}

struct CachedCheck {
    /// `None` if every replica was healthy.
    wait_reason: Option<String>,
    expires_at: Instant,
}

impl ReplicaMonitor {
    pub fn new(settings: &Replication) -> Self {
        let probes = settings.servers.iter().map(|replica| Probe::new(&replica.endpoint)).collect();
        Self { settings: settings.clone(), probes, last_check: None }
    }

    /// The number of replicas that it checks.
    pub fn count(&self) -> u64 {
        self.probes.len() as u64
    }

    /// Returns the reason why the run must wait, or `None` if every replica is healthy.
    pub async fn check(&mut self) -> Option<String> {
        if self.last_check.as_ref().is_none_or(|last| Instant::now() >= last.expires_at) {
            let Replication { servers, max_lag, check_interval, cache_ttl, .. } = &self.settings;
            let checks = self
                .probes
                .iter_mut()
                .zip(servers)
                .map(|(probe, replica)| check_replica(probe, &replica.channels, *max_lag));
            let problems = join_all(checks).await.into_iter().flatten().join("; ");
            let (wait_reason, valid_for) =
                if problems.is_empty() { (None, cache_ttl) } else { (Some(problems), check_interval) };
            self.last_check = Some(CachedCheck { wait_reason, expires_at: Instant::now() + *valid_for });
        }
        self.last_check.as_ref()?.wait_reason.clone()
    }

    pub async fn close(&mut self) {
        join_all(self.probes.iter_mut().map(Probe::close)).await;
    }
}

async fn check_replica(probe: &mut Probe, monitored: &[String], max_lag: Duration) -> Option<String> {
    let problem = match probe.query(status_statement).await {
        Ok(rows) => check_channels(&rows.iter().map(Channel::read).collect_vec(), monitored, max_lag)?,
        Err(error) if error.class == ErrorClass::Denied => {
            format!(
                "refused the status query. Its account needs REPLICATION CLIENT, or REPLICA MONITOR on MariaDB: \
                 {error}"
            )
        }
        Err(error) => format!("cannot be reached: {error}"),
    };
    Some(format!("replica {} {problem}", probe.endpoint))
}

fn status_statement(server: &Server) -> &'static str {
    match server.flavor {
        // Without ALL, MariaDB shows only the default connection.
        Flavor::MariaDb => "SHOW ALL SLAVES STATUS",
        Flavor::MySql if server.version >= Version(8, 0, 22) => "SHOW REPLICA STATUS",
        Flavor::MySql => "SHOW SLAVE STATUS",
    }
}

struct Channel {
    name: String,
    io_running: bool,
    sql_running: bool,
    /// Only the error number is kept, because the error's text quotes row values.
    error: Option<String>,
    lag: Option<u64>,
}

impl Channel {
    fn read(row: &TextRow) -> Self {
        let value = |names: [&str; 2]| names.iter().find_map(|name| row.named(name));
        let is_yes = |names| value(names).as_deref() == Some("Yes");
        Self {
            name: value(["Channel_Name", "Connection_name"]).unwrap_or_default(),
            io_running: is_yes(["Replica_IO_Running", "Slave_IO_Running"]),
            sql_running: is_yes(["Replica_SQL_Running", "Slave_SQL_Running"]),
            error: ["Last_SQL_Errno", "Last_IO_Errno"]
                .iter()
                .filter_map(|name| row.named(name))
                .find(|number| number != "0"),
            lag: value(["Seconds_Behind_Source", "Seconds_Behind_Master"]).and_then(|seconds| seconds.parse().ok()),
        }
    }

    fn problem(&self, max_lag: Duration) -> Option<String> {
        let error = self.error.as_ref().map(|number| format!(" (error {number})")).unwrap_or_default();
        let problem = match self.lag {
            _ if !self.sql_running => format!("has stopped applying changes{error}"),
            _ if !self.io_running => format!("has stopped receiving changes{error}"),
            None => "does not report its lag".to_owned(),
            Some(lag) if Duration::from_secs(lag) > max_lag => {
                format!("has lag {lag} s, limit {} s", max_lag.as_secs_f64())
            }
            Some(_) => return None,
        };
        Some(if self.name.is_empty() { problem } else { format!("channel {} {problem}", self.name) })
    }
}

fn check_channels(channels: &[Channel], monitored: &[String], max_lag: Duration) -> Option<String> {
    if channels.is_empty() {
        return Some("is not set up to replicate from any server".to_owned());
    }
    if let Some(missing) =
        monitored.iter().find(|name| !channels.iter().any(|channel| channel.name.eq_ignore_ascii_case(name)))
    {
        return Some(format!(
            "has no channel {missing:?}; its channels are {}",
            channels.iter().map(|c| format!("{:?}", c.name)).join(", ")
        ));
    }
    let is_monitored = |channel: &&Channel| {
        monitored.is_empty() || monitored.iter().any(|name| channel.name.eq_ignore_ascii_case(name))
    };
    channels.iter().filter(is_monitored).find_map(|channel| channel.problem(max_lag))
}
