//! Holds a run while a replica lags, has stopped or cannot be asked. Lag that cannot be measured means wait.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use itertools::Itertools;

use super::probe::Probe;
use crate::config::Replication;
use crate::mysql::{ErrorClass, Flavor, Server, TextRow, Version};

pub struct ReplicaGate {
    settings: Replication,
    probes: Vec<Probe>,
    /// What holds the run, if anything does, and until when that is taken as true.
    verdict: Option<(Option<String>, Instant)>,
}

impl ReplicaGate {
    pub fn new(settings: &Replication) -> Self {
        let probes = settings.servers.iter().map(|replica| Probe::new(&replica.endpoint)).collect();
        Self { settings: settings.clone(), probes, verdict: None }
    }

    /// Why the run must wait.
    pub async fn check(&mut self) -> Option<String> {
        if self.verdict.as_ref().is_none_or(|(_, until)| Instant::now() >= *until) {
            let Replication { servers, max_lag, check_interval, cache_ttl, .. } = &self.settings;
            let checks =
                self.probes.iter_mut().zip(servers).map(|(probe, replica)| fault(probe, &replica.channels, *max_lag));
            let faults = join_all(checks).await.into_iter().flatten().join("; ");
            let (hold, time) = if faults.is_empty() { (None, cache_ttl) } else { (Some(faults), check_interval) };
            self.verdict = Some((hold, Instant::now() + *time));
        }
        self.verdict.as_ref()?.0.clone()
    }

    pub async fn close(&mut self) {
        join_all(self.probes.iter_mut().map(Probe::close)).await;
    }
}

async fn fault(probe: &mut Probe, watched: &[String], max_lag: Duration) -> Option<String> {
    let fault = match probe.ask(status_statement).await {
        Ok(rows) => judge(&rows.iter().map(Channel::read).collect_vec(), watched, max_lag)?,
        Err(error) if error.class == ErrorClass::Denied => {
            format!("cannot be asked; its account needs REPLICATION CLIENT, or REPLICA MONITOR on MariaDB: {error}")
        }
        Err(error) => format!("cannot be reached: {error}"),
    };
    Some(format!("replica {} {fault}", probe.endpoint))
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
    receives: bool,
    applies: bool,
    /// The number alone: the text of an error quotes rows.
    error: Option<String>,
    lag: Option<u64>,
}

impl Channel {
    fn read(row: &TextRow) -> Self {
        let value = |names: [&str; 2]| names.iter().find_map(|name| row.named(name));
        let is_yes = |names| value(names).as_deref() == Some("Yes");
        Self {
            name: value(["Channel_Name", "Connection_name"]).unwrap_or_default(),
            receives: is_yes(["Replica_IO_Running", "Slave_IO_Running"]),
            applies: is_yes(["Replica_SQL_Running", "Slave_SQL_Running"]),
            error: ["Last_SQL_Errno", "Last_IO_Errno"]
                .iter()
                .filter_map(|name| row.named(name))
                .find(|number| number != "0"),
            lag: value(["Seconds_Behind_Source", "Seconds_Behind_Master"]).and_then(|seconds| seconds.parse().ok()),
        }
    }

    fn fault(&self, max_lag: Duration) -> Option<String> {
        let error = self.error.as_ref().map(|number| format!(" (error {number})")).unwrap_or_default();
        let fault = match self.lag {
            _ if !self.applies => format!("has stopped applying changes{error}"),
            _ if !self.receives => format!("has stopped receiving changes{error}"),
            None => "does not know its lag".to_owned(),
            Some(lag) if Duration::from_secs(lag) > max_lag => {
                format!("has lag {lag} s, limit {} s", max_lag.as_secs_f64())
            }
            Some(_) => return None,
        };
        Some(if self.name.is_empty() { fault } else { format!("channel {} {fault}", self.name) })
    }
}

fn judge(channels: &[Channel], watched: &[String], max_lag: Duration) -> Option<String> {
    if channels.is_empty() {
        return Some("replicates from nowhere".to_owned());
    }
    if let Some(missing) =
        watched.iter().find(|name| !channels.iter().any(|channel| channel.name.eq_ignore_ascii_case(name)))
    {
        return Some(format!(
            "has no channel {missing:?}, only {}",
            channels.iter().map(|c| format!("{:?}", c.name)).join(", ")
        ));
    }
    let is_watched =
        |channel: &&Channel| watched.is_empty() || watched.iter().any(|name| channel.name.eq_ignore_ascii_case(name));
    channels.iter().filter(is_watched).find_map(|channel| channel.fault(max_lag))
}
