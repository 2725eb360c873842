use itertools::Itertools;
use serde::Serialize;

use super::summary::{root_table, rows_of};
use super::table::number;
use super::{Globals, Outcome, summary};
use crate::config::{Config, Job};
use crate::locks::{self, LockHolder};
use crate::source;
use crate::source::IfUnreachable;
use crate::store::{Run, RunState, Store};

/// Show the latest run of one job or all jobs, and who holds each job's lock
#[derive(clap::Args)]
pub struct Args;

#[derive(Serialize)]
struct Status<'a> {
    job: &'a str,
    /// The checkpoint: every selected row of the root table up to this key has been processed.
    position: Option<String>,
    lock: Option<LockHolder>,
    run: Option<Run>,
}

pub async fn run(_: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (jobs, store) = (globals.jobs(&config)?, Store::new(&config));
    let mut statuses = Vec::new();
    let tracked = store.exists().await?;
    for job in jobs {
        statuses.push(match tracked {
            true => Status::read(&store, &config, job).await?,
            false => Status { job: &job.name, position: None, lock: None, run: None },
        });
    }
    store.close().await;
    globals.report(&serde_json::json!({ "jobs": statuses }), || match statuses.as_slice() {
        [] => "The config has no jobs.".to_owned(),
        [one] => [one.text()]
            .into_iter()
            .chain(one.run.as_ref().and_then(|run| summary::tables(run.mode, &run.progress)))
            .join("\n\n"),
        all => all.iter().map(Status::text).join("\n\n"),
    })
}

impl<'a> Status<'a> {
    async fn read(store: &Store, config: &Config, job: &'a Job) -> Outcome<Self> {
        // The root table's lock is on the source. Errors are ignored, because the status is needed most when the source
        // is down.
        let lock = locks::holder(store, config, job).await.unwrap_or_default();
        let (mut run, mut position) =
            (store.runs().latest(&job.name).await?, store.jobs().checkpoint(&job.name).await?);
        if let Some(latest) = &run
            && !source::matches(store, config, &latest.binding).await?
        {
            let source = source::identify(store, config, IfUnreachable::AssumeLastSeen).await?;
            (run, position) = (store.runs().latest_on(&job.name, &source).await?, None);
        }
        Ok(Self { job: &job.name, position, lock, run })
    }

    fn text(&self) -> String {
        let Some(run) = &self.run else { return format!("{}: never run", self.job) };
        let dead = matches!(run.state, RunState::Running | RunState::Paused) && self.lock.is_none();
        let state = match run.state {
            _ if dead => "interrupted".to_owned(),
            _ if run.is_incomplete() => "incomplete".to_owned(),
            state => state.to_string(),
        };
        let mut lines = vec![format!("{}: {state}", self.job)];
        lines.push(format!(
            "Run {} ({}, requested by {}) started {}",
            run.id,
            run.mode,
            run.requested_by,
            run.started_at.unwrap_or(run.created_at)
        ));
        lines.extend(run.binding.source.iter().map(|source| format!("Source: {source}")));
        lines.push(format!("This run {}", summary::totals(run.mode, &run.progress)));
        let table = root_table(&run.progress);
        if let (Some(total), false) = (run.progress.roots_total, run.state == RunState::Done) {
            lines.push(format!("Processed {} of {}.", number(run.progress.roots_done), rows_of(total, table)));
        }
        if run.progress.roots_held > 0 {
            lines.push(format!("Skipped {}.", rows_of(run.progress.roots_held, table)));
        }
        lines.extend(self.position.iter().map(|position| format!("Checkpoint: {position}")));
        match run.waits_for() {
            _ if dead => {
                lines.push("The run's process is no longer running. Run the same command again to resume.".to_owned())
            }
            Some(reason) => lines.push(format!("Waiting: {reason}")),
            None => lines.extend(run.reason.iter().flat_map(|reason| reason.lines()).map(str::to_owned)),
        }
        lines.extend(self.lock.iter().map(|holder| format!("The {holder}.")));
        lines.join("\n  ")
    }
}
