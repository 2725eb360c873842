//! Turns a config file into a [`Config`].

use std::path::Path;

use itertools::Itertools;

use super::database::ReadContext;
use super::field::{Block, Field, Problems};
use super::file::read_file;
use super::setting::Inheritance;
use super::{
    Config, Error, Job, Logging, Problem, Processing, Replication, Review, Safety, Server, Verification, Webhook, yaml,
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

    /// For commands that connect to no server. Secrets that are kept in environment variables and files are left empty.
    pub fn load_without_secrets(path: &Path) -> Result<Self, Error> {
        Self::from_file(path, &read_file(path)?, false)
    }

    /// Relative paths in `password_file`, `tls_ca` and `socket` start from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Error> {
        let context = ReadContext { folder, fetch_secrets: true };
        check(text, context).map_err(|problems| Error::Invalid { file: "config".to_owned(), problems })
    }

    pub(super) fn from_file(path: &Path, text: &str, fetch_secrets: bool) -> Result<Self, Error> {
        let context = ReadContext { folder: path.parent().unwrap_or(path), fetch_secrets };
        let invalid = |problems| Error::Invalid { file: path.display().to_string(), problems };
        Ok(Self { file: std::path::absolute(path).ok(), ..check(text, context).map_err(invalid)? })
    }
}

fn check(text: &str, context: ReadContext) -> Result<Config, Vec<Problem>> {
    let tree = yaml::parse(text).map_err(|problem| vec![problem])?;
    let problems = Problems::default();
    let config = read(&Field::root(&tree, &problems).block(KEYS), context);
    let problems = problems.with_line_numbers(text);
    if problems.is_empty() { Ok(config) } else { Err(problems) }
}

fn read(top_level: &Block, context: ReadContext) -> Config {
    // GoArchive also accepts `job_schema` under `source`, where it has no effect.
    let (source, _) = context.database(top_level, "source", ["job_schema"]);
    let (destination, [job_schema, accounts_schema]) =
        context.database(top_level, "destination", ["job_schema", "accounts_schema"]);
    let job_schema = job_schema.unwrap_or_else(|| destination.endpoint.database.clone());
    // The top-level settings are read in the same way as a job's, so that they are validated even if no job inherits
    // them.
    let mut defaults = Inheritance { job: top_level, top_level: &Block::default(), effective: Vec::new() };
    Processing::read(&mut defaults);
    Verification::read(&mut defaults);
    let jobs = top_level.given("jobs").map(|field| field.entries()).unwrap_or_default();
    // GoArchive's `archiver_job` table ignores case, so the two jobs would share one batch history but take different
    // locks.
    for (_, field) in jobs.iter().duplicates_by(|(name, _)| name.to_lowercase()) {
        field.report("another job has this name, apart from upper and lower case: rename one of the two");
    }
    Config {
        file: None,
        // The job schema's name comes last, so that a grant on a pattern such as `archive%` does not cover the
        // accounts.
        accounts_schema: accounts_schema.unwrap_or_else(|| derived_name("rowferry_accounts_", &job_schema, "")),
        tracking: destination.endpoint.with_database(&job_schema),
        source,
        destination,
        safety: Safety::read(top_level),
        replication: Replication::read(top_level, context),
        logging: Logging::read(&mut defaults),
        server: Server::read(top_level),
        review: Review::read(&mut defaults),
        notifications: top_level.items("notifications").iter().map(|field| Webhook::read(field, context)).collect(),
        jobs: jobs
            .iter()
            .filter_map(|(name, field)| Some((name.to_string(), Job::read(name, field, top_level)?)))
            .collect(),
    }
}
