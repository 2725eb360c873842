use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use super::{Exit, Failure, Globals, Outcome};
use crate::config::Mode;
use crate::preflight::{self, Report, Scope};

/// Each job's checks take one connection to either server.
const JOBS_AT_ONCE: usize = 4;

/// Check one job, or all, against both servers; changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// The command to check for: archive, copy-only, purge or restore
    #[arg(long, default_value = "archive", value_name = "COMMAND")]
    mode: Mode,
    /// Accept the triggers that a run with this flag would accept
    #[arg(long)]
    force_triggers: bool,
}

#[derive(Serialize)]
struct Checked<'a> {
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
        Checked { job: &job.name, mode: scope.mode, passed: report.passed(), report }
    });
    let checked: Vec<_> = checks.buffered(JOBS_AT_ONCE).collect().await;
    let passed = checked.iter().all(|job| job.passed);
    globals.report(&serde_json::json!({ "passed": passed, "jobs": checked }), || {
        checked.iter().map(Checked::text).join("\n\n")
    })?;
    if passed { Ok(()) } else { Err(Failure::reported(Exit::Check)) }
}

impl Checked<'_> {
    fn text(&self) -> String {
        let verdict = format!("Job {} is {}ready for {}", self.job, if self.passed { "" } else { "NOT " }, self.mode);
        if self.report.findings.is_empty() { format!("{verdict}.") } else { format!("{verdict}.\n\n{}", self.report) }
    }
}
