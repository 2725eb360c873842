use indexmap::IndexMap;

use super::Job;
use crate::mysql::Endpoint;

/// A config file that has been read and checked, with every default filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub source: Database,
    pub destination: Database,
    /// The schema on the destination server that holds the tracking tables.
    pub job_schema: String,
    pub safety: Safety,
    pub jobs: IndexMap<String, Job>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Database {
    pub endpoint: Endpoint,
    pub max_connections: u32,
    pub max_idle_connections: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Safety {
    pub disable_foreign_key_checks: bool,
    pub allow_non_durable_destination: bool,
}

impl Config {
    /// The destination server, with the tracking schema as its default.
    pub fn tracking(&self) -> Endpoint {
        self.destination.endpoint.with_database(&self.job_schema)
    }
}
