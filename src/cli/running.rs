//! Code that is shared by the commands that start a run.

use std::time::Duration;

use super::signals::stop_on_signal;
use super::{Failure, Globals, Outcome, print_error, progress, summary, unlock};
use crate::config::{Config, Job, Mode};
use crate::engine::run::{self, Control};
use crate::error;
use crate::exit_code::ExitCode;
use crate::launch::{self, Launch};
use crate::notify::{Notice, Notifier};
use crate::preflight::{self, Scope};
use crate::store::runs::RunRequest;
use crate::store::{Origin, PlanId, Run, RunOptions};

#[derive(clap::Args)]
pub struct Flags {
    /// Clear the job's lock before starting, as `unlock --yes` does
    #[arg(long)]
    force: bool,
    /// Run even though triggers on the source's tables will fire
    #[arg(long)]
    force_triggers: bool,
    /// Skip the optional checks before the run. The checks that prevent data loss always run
    #[arg(long)]
    skip_validate_preflight: bool,
    /// Print a progress line at this interval, such as 10s or 1m30s (30s if no interval is given)
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "30s", value_name = "INTERVAL", value_parser = interval)]
    progress: Option<Duration>,
    /// Stop after this much time, such as 90m or 2h. The current batch is finished first
    #[arg(long, value_name = "TIME", value_parser = interval)]
    max_duration: Option<Duration>,
}

impl Flags {
    /// Runs the same checks as the run will, so that the user is not asked to confirm a run that cannot start.
    pub async fn check(&self, config: &Config, job: &Job, mode: Mode) -> Outcome {
        let scope = Scope { mode, force_triggers: self.force_triggers, only_required: self.skip_validate_preflight };
        let report = preflight::check(config, job, scope).await;
        if report.passed() { Ok(()) } else { Err(error::Failure::Checks(report).into()) }
    }
}

/// Which rows of the root table a run processes.
pub enum RowSelection {
    Matching,
    Plan(PlanId),
    /// Archived rows, for a restore. The options say which ones.
    Archived(RunOptions),
}

pub async fn run(globals: &Globals, config: &Config, mode: Mode, flags: &Flags, selection: RowSelection) -> Outcome {
    let job = globals.job(config)?;
    let control = Control { stop: stop_on_signal("finishing current batch")?, ..Control::default() };
    if let Some(time) = flags.max_duration {
        stop_after(time, &control);
    }
    if flags.force {
        unlock::clear(config, job, async |_| Ok(())).await?;
    }
    let (plan_id, restore) = match selection {
        RowSelection::Matching => (None, RunOptions::default()),
        RowSelection::Plan(id) => (Some(id), RunOptions::default()),
        RowSelection::Archived(options) => (None, options),
    };
    let options = RunOptions {
        force_triggers: flags.force_triggers,
        skip_verify: globals.skip_verify,
        skip_preflight: flags.skip_validate_preflight,
        ..restore
    };
    let request = RunRequest {
        mode,
        origin: Origin::Terminal,
        requested_by: whoami::username(),
        options,
        plan_id,
        request_key: None,
    };
    let running = Box::pin(launch::run(config, job, Launch::Now(request), &control));
    let ended = progress::show(&control, flags.progress, globals.json, running).await;
    let notifier = Notifier::default();
    if let Some(notice) = notice(job, mode, &ended) {
        notifier.send(config, &notice);
    }
    let reported = ended.map_err(Failure::from).and_then(|outcome| report(globals, outcome));
    notifier.finish().await;
    reported
}

fn report(globals: &Globals, outcome: run::Outcome) -> Outcome {
    globals.report(&outcome, || summary::of_outcome(&outcome))?;
    match outcome.exit_code {
        ExitCode::Done => Ok(()),
        exit @ (ExitCode::Stopped | ExitCode::Incomplete) => Err(Failure::reported(exit)),
        exit => Err(Failure::new(exit, outcome.reason.unwrap_or_default())),
    }
}

/// Stops the run at a batch boundary once the time is up.
fn stop_after(time: Duration, control: &Control) {
    let stop = control.stop.clone();
    tokio::spawn(async move {
        tokio::time::sleep(time).await;
        print_error("--max-duration was reached — finishing current batch");
        stop.cancel();
    });
}

/// Returns the notification to send. A usage error, such as a mistyped command, sends none.
fn notice(job: &Job, mode: Mode, ended: &Result<run::Outcome, error::Failure>) -> Option<Notice> {
    let job = job.name.as_str();
    match ended {
        Ok(run) => Some(Notice::run_ended(run.run, job, mode, run.state, run.exit_code, &run.progress)),
        Err(error::Failure::Usage(_)) => None,
        Err(error::Failure::Locked(Some(holder))) if holder.run.as_ref().is_some_and(Run::is_stale) => {
            holder.run.as_ref().map(Notice::stale_lock)
        }
        Err(failure) => Some(Notice::run_refused(None, job, mode, failure.exit_code())),
    }
}

/// Parses a duration. A number without a unit means seconds.
fn interval(text: &str) -> Result<Duration, String> {
    let text = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    let length = text.parse::<jiff::SignedDuration>().ok().and_then(|length| Duration::try_from(length).ok());
    length
        .filter(|length| !length.is_zero())
        .ok_or_else(|| "expected a duration greater than zero, such as 10s or 1m30s".to_owned())
}
