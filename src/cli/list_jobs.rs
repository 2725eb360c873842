use itertools::Itertools;
use serde::Serialize;

use super::{Globals, Outcome};
use crate::config::{Config, Filter, Job};
use crate::graph::Graph;

/// List the jobs in the config (does not connect to a database)
#[derive(clap::Args)]
pub struct Args;

#[derive(Serialize)]
struct JobListing<'a> {
    name: &'a str,
    root_table: &'a str,
    primary_key: &'a [String],
    #[serde(rename = "where")]
    filter: &'a Filter,
    tables: Vec<String>,
    verification: String,
    schedule: Option<String>,
    window: Option<String>,
}

pub async fn run(_: Args, globals: &Globals) -> Outcome {
    let config = Config::load_without_secrets(&globals.config)?;
    let jobs: Vec<_> = globals.jobs(&config)?.into_iter().map(JobListing::new).collect();
    globals.report(&serde_json::json!({ "jobs": jobs }), || match jobs.is_empty() {
        true => {
            format!(
                "{} has no jobs. Run `rowferry suggest` to draft one from the source's schema.",
                globals.config.display()
            )
        }
        false => jobs.iter().map(JobListing::text).join("\n\n"),
    })
}

impl<'a> JobListing<'a> {
    fn new(job: &'a Job) -> Self {
        let graph = Graph::new(job);
        Self {
            name: &job.name,
            root_table: &job.root_table,
            primary_key: &job.primary_key,
            filter: &job.filter,
            tables: graph.moving_names().map(str::to_owned).collect(),
            verification: if job.verification.skip {
                "skipped".to_owned()
            } else {
                job.verification.method.to_string()
            },
            schedule: job.schedule.as_ref().map(ToString::to_string),
            window: job.window.as_ref().map(ToString::to_string),
        }
    }

    fn text(&self) -> String {
        let facts = [
            ("root_table", Some(format!("{} ({})", self.root_table, self.primary_key.join(", ")))),
            ("where", Some(self.filter.to_string().lines().join(&format!("\n{:16}", "")))),
            ("tables", Some(self.tables.join(", "))),
            ("verification", Some(self.verification.clone())),
            ("schedule", self.schedule.clone()),
            ("window", self.window.clone()),
        ];
        let mut lines = facts.into_iter().filter_map(|(label, fact)| Some(format!("  {label:14}{}", fact?)));
        format!("{}\n{}", self.name, lines.join("\n"))
    }
}
