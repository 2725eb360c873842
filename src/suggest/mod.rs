//! Drafts a job from the source's schema, using its foreign keys and the relations that column names and values
//! suggest.

mod error;
mod guess;
mod link;
mod reader;
mod tree;
mod yaml;

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use sqlx::Connection as _;

pub use error::Error;

use crate::config::{Config, Filter, Job, Mode};
use crate::preflight::{self, Code, Scope};
use reader::SchemaReader;
use tree::Tree;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// The name of the new job.
    pub job: String,
    pub root: String,
    pub filter: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Suggestion {
    /// A whole `jobs:` block.
    pub yaml: String,
    /// The job that `yaml` parses to, without the relations that are commented out.
    #[serde(skip)]
    pub job: Job,
    /// How many relations are commented out because they have no foreign key.
    pub guesses: usize,
    /// Problems that would prevent a run and cannot be fixed in the job itself. `yaml` starts with them as comments.
    pub notes: Vec<String>,
}

/// Drafts a job. It only reads table definitions and a limited sample of some columns.
pub async fn suggest(config: &Config, request: &Request) -> Result<Suggestion, Error> {
    let filter = Filter::parse(&request.filter).map_err(|why| Error::Request(format!("where: {why}")))?;
    let mut reader = SchemaReader::open(&config.source.endpoint).await?;
    let tree = Tree::build(&mut reader, &request.root).await;
    // The tree is valid even if closing the connection fails.
    let _ = reader.connection.close().await;
    let tree = tree?;

    let block = yaml::job(&request.job, &filter, &tree);
    let job = parse_draft(&block)?;
    let notes = source_problems(config, &job).await?;
    let yaml = notes.iter().map(|note| yaml::comment(note)).chain([block]).join("\n");
    Ok(Suggestion { yaml, job, guesses: tree.guesses(), notes })
}

/// Parses the draft with the config parser, which proves that the printed YAML will load.
fn parse_draft(block: &str) -> Result<Job, Error> {
    let text =
        format!("source: {{host: a, user: a, database: a}}\ndestination: {{host: b, user: b, database: b}}\n{block}");
    let config =
        Config::parse(&text, Path::new(".")).map_err(|why| Error::Request(format!("cannot draft a job: {why}")))?;
    config.jobs.into_values().next().ok_or_else(|| Error::Request("give the job a name".to_owned()))
}

/// Returns the problems that the checks find in the source. Problems in the archive are left to `prepare`.
async fn source_problems(config: &Config, job: &Job) -> Result<Vec<String>, Error> {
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
