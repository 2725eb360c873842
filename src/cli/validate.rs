use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use super::{Failure, Globals, Outcome};
use crate::config::Mode;
use crate::exit_code::ExitCode;
use crate::preflight::{self, Report, Scope};

/// Limits the load, because each job's checks open their own connections to both servers.
const MAX_CONCURRENT_JOBS: usize = 4;

/// Check one job or all jobs against the source and the destination (read-only)
#[derive(clap::Args)]
pub struct Args {
    /// The command to validate the job for: archive, copy-only, purge or restore
    #[arg(long, default_value = "archive", value_name = "COMMAND")]
    mode: Mode,
    /// Validate for a run with --force-triggers, which allows triggers on the source to fire
    #[arg(long)]
    force_triggers: bool,
}

#[derive(Serialize)]
struct JobResult<'a> {
    job: &'a str,
    mode: Mode,
    passed: bool,
    #[serde(flatten)]
    report: Report,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = &globals.load()?;
    let jobs = globals.some_jobs(config)?;
    let scope = Scope { force_triggers: args.force_triggers, ..Scope::full(args.mode) };
    let checks = stream::iter(jobs).map(|job| async move {
        let report = preflight::check(config, job, scope).await;
        JobResult { job: &job.name, mode: scope.mode, passed: report.passed(), report }
    });
    let checked: Vec<_> = checks.buffered(MAX_CONCURRENT_JOBS).collect().await;
    let passed = checked.iter().all(|job| job.passed);
    globals.report(&serde_json::json!({ "passed": passed, "jobs": checked }), || {
        checked.iter().map(JobResult::text).join("\n\n")
    })?;
    if passed { Ok(()) } else { Err(Failure::reported(ExitCode::Check)) }
}

impl JobResult<'_> {
    fn text(&self) -> String {
        let verdict = format!("Job {} is {}ready for {}", self.job, if self.passed { "" } else { "NOT " }, self.mode);
        if self.report.findings.is_empty() { format!("{verdict}.") } else { format!("{verdict}.\n\n{}", self.report) }
    }
}
