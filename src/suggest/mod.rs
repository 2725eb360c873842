//! Drafts a job from the source's schema: its constraints, and the links that names and values hint at.

mod catalogue;
mod guess;
mod link;
mod tree;
mod yaml;

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use sqlx::Connection as _;

use crate::config::{Config, Filter, Job, Mode};
use crate::mysql;
use crate::preflight::{self, Code, Scope};
use catalogue::Catalogue;
use tree::Tree;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// The name that the job is to have.
    pub job: String,
    pub root: String,
    pub filter: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Suggestion {
    /// A whole `jobs:` block.
    pub yaml: String,
    /// What `yaml` reads as, without the relations that are commented out.
    #[serde(skip)]
    pub job: Job,
    /// How many relations are commented out, since no constraint backs them.
    pub guesses: usize,
    /// What stands between this job and a run, and cannot be settled in the job. `yaml` starts with these.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something in the request is wrong. The text says what, and the remedy.
    #[error("{0}")]
    Request(String),
    #[error(transparent)]
    Source(#[from] mysql::Error),
}

/// Only reads: the catalogue, and a bounded sample of some columns.
pub async fn suggest(config: &Config, request: &Request) -> Result<Suggestion, Error> {
    let filter = Filter::parse(&request.filter).map_err(|why| Error::Request(format!("where: {why}")))?;
    let mut catalogue = Catalogue::open(&config.source.endpoint).await?;
    let tree = Tree::grow(&mut catalogue, &request.root).await;
    // The tree stands whether or not the goodbye arrives.
    let _ = catalogue.connection.close().await;
    let tree = tree?;

    let block = yaml::job(&request.job, &filter, &tree);
    let job = read_back(&block)?;
    let notes = obstacles(config, &job).await?;
    let yaml = notes.iter().map(|note| yaml::comment(note)).chain([block]).join("\n");
    Ok(Suggestion { yaml, job, guesses: tree.guesses(), notes })
}

/// Through the config's own reader, so that what is printed is known to load.
fn read_back(block: &str) -> Result<Job, Error> {
    let text =
        format!("source: {{host: a, user: a, database: a}}\ndestination: {{host: b, user: b, database: b}}\n{block}");
    let config =
        Config::parse(&text, Path::new(".")).map_err(|why| Error::Request(format!("no job can be drafted: {why}")))?;
    config.jobs.into_values().next().ok_or_else(|| Error::Request("give the job a name".to_owned()))
}

/// What the checks find in the source. The archive's side is for `prepare`.
async fn obstacles(config: &Config, job: &Job) -> Result<Vec<String>, Error> {
    let mut notes = Vec::new();
    for finding in preflight::check(config, job, Scope::full(Mode::Archive)).await.errors() {
        let advice = finding.remedy.lines().join(" ");
        match finding.code {
            Code::FilterRefused | Code::FilterWrites | Code::InvalidConstant | Code::OuterColumn => {
                return Err(Error::Request(format!("where: {}", finding.message)));
            }
            Code::UndeclaredRelation | Code::ConstraintsUnseen | Code::DeleteTrigger | Code::UnsupportedType => {
                notes.push(format!("{}: {} {advice}", finding.subject, finding.message));
            }
            _ => {}
        }
    }
    Ok(notes)
}
