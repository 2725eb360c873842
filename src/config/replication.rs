use std::time::Duration;

use super::database::{ENDPOINT_KEYS, ReadContext};
use super::field::{Block, Field};
use crate::mysql::Endpoint;

/// The replicas that a run monitors. The run waits while one of them lags.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replication {
    pub enabled: bool,
    /// `seconds_behind_source_within`
    pub max_lag: Duration,
    /// The time between checks while the run is waiting for a replica.
    pub check_interval: Duration,
    /// How long the result of a successful check is reused.
    pub cache_ttl: Duration,
    pub servers: Vec<Replica>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replica {
    pub endpoint: Endpoint,
    /// The channels to monitor. An empty list means all of them. The default channel's name is an empty string.
    pub channels: Vec<String>,
}

impl Replication {
    pub(super) fn read(top_level: &Block, context: ReadContext) -> Self {
        let keys = ["enabled", "seconds_behind_source_within", "check_interval", "cache_ttl", "servers"];
        let block = top_level.block("replication", &keys);
        let seconds = |key, default| block.get(key).and_then(|f| f.seconds()).unwrap_or(Duration::from_secs(default));
        let replication = Self {
            enabled: block.get("enabled").and_then(|field| field.flag()).unwrap_or(false),
            max_lag: seconds("seconds_behind_source_within", 10),
            check_interval: seconds("check_interval", 5),
            cache_ttl: seconds("cache_ttl", 15),
            servers: block.items("servers").iter().map(|field| Replica::read(field, context)).collect(),
        };
        if replication.enabled && replication.servers.is_empty() {
            block.report("this block is enabled, but has no `servers`: list the replicas to monitor");
        }
        if let Some(field) =
            block.get("check_interval").filter(|_| replication.enabled && replication.check_interval.is_zero())
        {
            field.report("this cannot be 0: write the number of seconds between two checks, such as 5");
        }
        replication
    }
}

impl Replica {
    fn read(field: &Field, context: ReadContext) -> Self {
        let block = field.block(&[ENDPOINT_KEYS, &["type", "channels"]].concat());
        if let Some(kind) = block.get("type") {
            kind.choice(&[("async", ())]);
        }
        let channels = block.items("channels").iter().filter_map(Field::text).map(str::to_owned).collect();
        Self { endpoint: context.endpoint(&block), channels }
    }
}
