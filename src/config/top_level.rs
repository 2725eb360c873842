use std::path::PathBuf;

use indexmap::IndexMap;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use url::Url;

use super::field::Block;
use super::{Database, Error, Job, Logging, Replication, Review, Webhook};
use crate::mysql::Endpoint;
use crate::wording::closest_match;

/// A config file that has been read and checked, with every default filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    /// The absolute path that it was read from.
    pub file: Option<PathBuf>,
    pub source: Database,
    pub destination: Database,
    /// The server and schema of the tracking tables. A config file puts them on the destination server.
    pub tracking: Endpoint,
    /// The schema on the destination server that contains users, sessions and tokens.
    pub accounts_schema: String,
    pub safety: Safety,
    pub replication: Replication,
    /// The top-level settings. Those that apply to a job are in [`Job::logging`].
    pub logging: Logging,
    pub server: Server,
    /// The top-level settings. Those that apply to a job are in [`Job::review`].
    pub review: Review,
    pub notifications: Vec<Webhook>,
    pub jobs: IndexMap<String, Job>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Safety {
    pub disable_foreign_key_checks: bool,
    pub allow_non_durable_destination: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    /// `HOST:PORT`
    pub listen: String,
    /// The URL at which users open the dashboard, with no slash at the end.
    pub public_url: Option<String>,
}

impl Config {
    /// Finds a job by name. Case is ignored, because GoArchive converts job names to lower case.
    pub fn job(&self, name: &str) -> Result<&Job, Error> {
        let ignoring_case = || self.jobs.values().find(|job| job.name.to_lowercase() == name.to_lowercase());
        self.jobs.get(name).or_else(ignoring_case).ok_or_else(|| Error::UnknownJob {
            name: name.to_owned(),
            remedy: match closest_match(name, self.jobs.keys().map(String::as_str)) {
                Some(suggestion) => format!("did you mean {suggestion:?}?"),
                None => self.job_names(),
            },
        })
    }

    /// A clause that lists the jobs, for a message.
    pub fn job_names(&self) -> String {
        match self.jobs.len() {
            0 => "the config has no jobs".to_owned(),
            1..=20 => format!("the jobs in the config are {}", self.jobs.keys().join(", ")),
            count => format!("`rowferry list-jobs` shows the config's {count} jobs"),
        }
    }

    /// The command that creates a job's archive tables. It names this config file, so that it works from any directory.
    pub fn prepare_command(&self, job: &str) -> String {
        let file = self.file.iter().flat_map(|file| ["-c", file.to_str().unwrap_or("FILE")]);
        shlex::try_join(["rowferry", "prepare", "--job", job, "--apply"].into_iter().chain(file)).unwrap_or_default()
    }

    pub fn archive_schema(&self) -> &str {
        &self.destination.endpoint.database
    }

    /// The same config with another schema of the destination server as its archive.
    pub fn with_archive(&self, schema: &str) -> Self {
        let endpoint = self.destination.endpoint.with_database(schema);
        Self { destination: Database { endpoint, ..self.destination.clone() }, ..self.clone() }
    }

    /// A hash of the settings that the confirmation page shows before a run of the job starts.
    pub fn fingerprint(&self, job: &Job) -> String {
        let places = [&self.source, &self.destination].map(|side| side.endpoint.location());
        let parts = format!("{} {places:?} {} {:?}", job.fingerprint(), job.verification.level(), job.on_conflict);
        hex::encode(Sha256::digest(parts))
    }
}

impl Safety {
    pub(super) fn read(top_level: &Block) -> Self {
        let block = top_level.block("safety", &["disable_foreign_key_checks", "allow_non_durable_destination"]);
        let flag = |key| block.get(key).and_then(|field| field.flag());
        Self {
            disable_foreign_key_checks: flag("disable_foreign_key_checks").unwrap_or(true),
            allow_non_durable_destination: flag("allow_non_durable_destination").unwrap_or(false),
        }
    }
}

impl Server {
    pub(super) fn read(top_level: &Block) -> Self {
        let block = top_level.block("server", &["listen", "public_url"]);
        let address = |text: &str| match text.rsplit_once(':') {
            Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => {
                Ok(text.to_owned())
            }
            _ => Err("write HOST:PORT, such as 127.0.0.1:8080".to_owned()),
        };
        let public_url = block.get("public_url").and_then(|field| match Url::parse(field.text()?) {
            Ok(url)
                if matches!(url.scheme(), "http" | "https")
                    && url.username().is_empty()
                    && url.password().is_none() =>
            {
                Some(url.as_str().trim_end_matches('/').to_owned())
            }
            _ => field
                .reject("write an address such as https://rowferry.example.com, with no user name or password in it"),
        });
        let listen = block.get("listen").and_then(|field| field.parsed(address));
        Self { listen: listen.unwrap_or_else(|| "127.0.0.1:8080".to_owned()), public_url }
    }
}
