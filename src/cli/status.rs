use itertools::Itertools;
use serde::Serialize;

use super::{Globals, Outcome, summary};
use crate::config::{Config, Job};
use crate::store::locks::{self, Holder};
use crate::store::sources::IfSilent;
use crate::store::{Run, RunState, Store};

/// Show the latest run of one job or of all, and who holds their locks
#[derive(clap::Args)]
pub struct Args;

#[derive(Serialize)]
struct Status<'a> {
    job: &'a str,
    /// The highest selected root key up to which all is done.
    position: Option<String>,
    lock: Option<Holder>,
    run: Option<Run>,
}

pub async fn run(_: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (jobs, store) = (globals.jobs(&config)?, Store::new(&config));
    let mut statuses = Vec::new();
    let tracked = store.open_existing().await?;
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
        // The root table's lock is on the source, which may be down just when the status is wanted.
        let lock = locks::holder(store, config, job).await.unwrap_or_default();
        let (mut run, mut position) = (store.latest_run(&job.name).await?, store.position(&job.name).await?);
        if let Some(latest) = &run
            && !store.is_about_source(&latest.binding, config).await?
        {
            let source = store.recognize(config, IfSilent::GoByAddress).await?;
            (run, position) = (store.latest_run_on(&job.name, &source).await?, None);
        }
        Ok(Self { job: &job.name, position, lock, run })
    }

    fn text(&self) -> String {
        let Some(run) = &self.run else { return format!("{}: never run", self.job) };
        let dead = matches!(run.state, RunState::Running | RunState::Paused) && self.lock.is_none();
        let state = match run.state {
            _ if dead => "cut short".to_owned(),
            _ if run.is_incomplete() => "incomplete".to_owned(),
            state => state.to_string(),
        };
        let mut lines = vec![format!("{}: {state}", self.job)];
        lines.push(format!(
            "Run {} ({}, by {}) began {}",
            run.id,
            run.mode,
            run.requested_by,
            run.started_at.unwrap_or(run.created_at)
        ));
        lines.extend(run.binding.source.iter().map(|source| format!("Source: {source}")));
        lines.push(summary::totals(run.mode, &run.progress));
        if let (Some(total), false) = (run.progress.roots_total, run.state == RunState::Done) {
            lines.push(format!("{} of {total} roots are done.", run.progress.roots_done));
        }
        if run.progress.roots_held > 0 {
            lines.push(format!("Roots held back: {}", run.progress.roots_held));
        }
        lines.extend(self.position.iter().map(|position| format!("Position: {position}")));
        match run.waits_for() {
            _ if dead => lines.push("Its process is gone. Run the same command again to continue.".to_owned()),
            Some(reason) => lines.push(format!("Waiting: {reason}")),
            None => lines.extend(run.reason.iter().flat_map(|reason| reason.lines()).map(str::to_owned)),
        }
        lines.extend(self.lock.iter().map(|holder| format!("The {holder}.")));
        lines.join("\n  ")
    }
}
