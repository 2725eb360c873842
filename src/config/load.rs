//! From a file to a [`Config`].

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use itertools::Itertools;

use super::field::{Block, Faults, Field};
use super::read_database::Surroundings;
use super::setting::Inheritance;
use super::yaml::{self, MAX_BYTES};
use super::{
    Config, Error, Job, Logging, Problem, Processing, Replication, Review, Safety, Server, Verification, Webhook,
};
use crate::mysql::derived_name;

const KEYS: &[&str] = &[
    "source",
    "destination",
    "jobs",
    "processing",
    "verification",
    "safety",
    "replication",
    "logging",
    "server",
    "review",
    "notifications",
];

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::from_file(path, &read_file(path)?, true)
    }

    /// For what needs no server: secrets that are kept in variables and files stay empty.
    pub fn load_without_secrets(path: &Path) -> Result<Self, Error> {
        Self::from_file(path, &read_file(path)?, false)
    }

    /// `folder` is where `password_file`, `tls_ca` and `socket` start from.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Error> {
        let surroundings = Surroundings { folder, fetch_secrets: true };
        check(text, surroundings).map_err(|problems| Error::Invalid { file: "config".to_owned(), problems })
    }

    pub(super) fn from_file(path: &Path, text: &str, fetch_secrets: bool) -> Result<Self, Error> {
        let surroundings = Surroundings { folder: path.parent().unwrap_or(path), fetch_secrets };
        let invalid = |problems| Error::Invalid { file: path.display().to_string(), problems };
        Ok(Self { file: std::path::absolute(path).ok(), ..check(text, surroundings).map_err(invalid)? })
    }
}

pub(super) fn read_file(path: &Path) -> Result<String, Error> {
    read_text(path).map_err(|error| Error::Unreadable {
        path: path.to_owned(),
        cause: match error.kind() {
            io::ErrorKind::NotFound => "there is no such file; name yours with --config".to_owned(),
            _ => error.to_string(),
        },
    })
}

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB, which is the limit"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err(io::Error::other("it is not UTF-8: save it as UTF-8")) } else { Ok(text.into_owned()) }
}

fn check(text: &str, surroundings: Surroundings) -> Result<Config, Vec<Problem>> {
    let tree = yaml::parse(text).map_err(|problem| vec![problem])?;
    let faults = Faults::default();
    let config = read(&Field::root(&tree, &faults).block(KEYS), surroundings);
    let problems = faults.located_in(text);
    if problems.is_empty() { Ok(config) } else { Err(problems) }
}

fn read(site: &Block, surroundings: Surroundings) -> Config {
    // GoArchive takes `job_schema` on the source too, where it has no effect.
    let (source, _) = surroundings.database(site, "source", ["job_schema"]);
    let (destination, [job_schema, accounts_schema]) =
        surroundings.database(site, "destination", ["job_schema", "accounts_schema"]);
    let job_schema = job_schema.unwrap_or_else(|| destination.endpoint.database.clone());
    // The site's own settings are read as a job's would be, so that they are checked even where no job inherits them.
    let mut own = Inheritance { job: site, site: &Block::default(), in_force: Vec::new() };
    Processing::read(&mut own);
    Verification::read(&mut own);
    let jobs = site.given("jobs").map(|field| field.entries()).unwrap_or_default();
    // GoArchive's `archiver_job` ignores capitals, so the two would share one ledger under two locks.
    for (_, field) in jobs.iter().duplicates_by(|(name, _)| name.to_lowercase()) {
        field.report("another job has this name in other capitals: rename one of the two");
    }
    Config {
        file: None,
        // Not the other way round, since a grant on `archive%` must not reach it.
        accounts_schema: accounts_schema.unwrap_or_else(|| derived_name("rowferry_accounts_", &job_schema, "")),
        job_schema,
        source,
        destination,
        safety: Safety::read(site),
        replication: Replication::read(site, surroundings),
        logging: Logging::read(&mut own),
        server: Server::read(site),
        review: Review::read(&mut own),
        notifications: site.items("notifications").iter().map(|field| Webhook::read(field, surroundings)).collect(),
        jobs: jobs.iter().filter_map(|(name, field)| Some((name.to_string(), Job::read(name, field, site)?))).collect(),
    }
}
