//! What the commands that start a run have in common.

use std::time::Duration;

use super::signals::stop_on_signal;
use super::{Exit, Failure, Globals, Outcome, print_error, progress, summary, unlock};
use crate::config::{Config, Job, Mode};
use crate::engine::{self, Control, Launch};
use crate::notify::{Courier, Notice};
use crate::preflight::{self, Scope};
use crate::store::admission::RunRequest;
use crate::store::{Origin, Run, RunOptions};

#[derive(clap::Args)]
pub struct Flags {
    /// Clear the job's lock first, as `unlock --yes` does
    #[arg(long)]
    force: bool,
    /// Go ahead although triggers would fire on the source
    #[arg(long)]
    force_triggers: bool,
    /// Skip the checks before the run, except those that keep data safe
    #[arg(long)]
    skip_validate_preflight: bool,
    /// Print a line of progress at this interval, such as 10s or 1m30s
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "30s", value_name = "INTERVAL", value_parser = interval)]
    progress: Option<Duration>,
    /// Stop after this time, such as 90m or 2h, once the batch under way is done
    #[arg(long, value_name = "TIME", value_parser = interval)]
    max_duration: Option<Duration>,
}

impl Flags {
    /// Fails as the run would, so that nobody is asked about a run that cannot start.
    pub async fn check(&self, config: &Config, job: &Job, mode: Mode) -> Outcome {
        let scope = Scope { mode, force_triggers: self.force_triggers, only_unskippable: self.skip_validate_preflight };
        let report = preflight::check(config, job, scope).await;
        if report.passed() { Ok(()) } else { Err(failure(engine::Failure::Checks(report))) }
    }
}

/// Which roots a run is for.
pub enum Takes {
    Matching,
    Plan(i64),
    /// With the options that only a restore has.
    Archived(RunOptions),
}

pub async fn run(globals: &Globals, config: &Config, mode: Mode, flags: &Flags, takes: Takes) -> Outcome {
    let job = globals.job(config)?;
    let control = Control { stop: stop_on_signal("finishing current batch")?, ..Control::default() };
    if let Some(time) = flags.max_duration {
        stop_after(time, &control);
    }
    if flags.force {
        unlock::clear(config, job, async |_| Ok(())).await?;
    }
    let (plan_id, restore) = match takes {
        Takes::Matching => (None, RunOptions::default()),
        Takes::Plan(id) => (Some(id), RunOptions::default()),
        Takes::Archived(options) => (None, options),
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
    let running = Box::pin(engine::run(config, job, Launch::Now(request), &control));
    let ended = progress::show(&control, flags.progress, globals.json, running).await;
    let courier = Courier::default();
    if let Some(notice) = notice(job, mode, &ended) {
        courier.send(config, &notice);
    }
    let reported = ended.map_err(failure).and_then(|outcome| report(globals, outcome));
    courier.finish().await;
    reported
}

fn report(globals: &Globals, outcome: engine::Outcome) -> Outcome {
    globals.report(&outcome, || summary::of_outcome(&outcome))?;
    match Exit::from_repr(outcome.exit_code) {
        None => Ok(()),
        Some(exit @ (Exit::Stopped | Exit::Incomplete)) => Err(Failure::reported(exit)),
        Some(exit) => Err(Failure::new(exit, outcome.reason.unwrap_or_default())),
    }
}

pub fn failure(failure: engine::Failure) -> Failure {
    Failure::new(Exit::from_repr(failure.exit_code()).unwrap_or(Exit::Failure), failure.to_string())
}

/// Stops the run at a batch boundary once the time is up.
fn stop_after(time: Duration, control: &Control) {
    let stop = control.stop.clone();
    tokio::spawn(async move {
        tokio::time::sleep(time).await;
        print_error("--max-duration has passed — finishing current batch");
        stop.cancel();
    });
}

/// A mistyped command is not worth telling anyone of.
fn notice(job: &Job, mode: Mode, ended: &Result<engine::Outcome, engine::Failure>) -> Option<Notice> {
    let what = (job.name.as_str(), mode);
    match ended {
        Ok(run) => Some(Notice::run_ended(run.run, what, (run.state, run.exit_code), &run.progress)),
        Err(engine::Failure::Usage(_)) => None,
        Err(engine::Failure::Locked(Some(holder))) if holder.run.as_ref().is_some_and(Run::is_stale) => {
            holder.run.as_ref().map(Notice::stale_lock)
        }
        Err(failure) => Some(Notice::run_refused(None, what, failure.exit_code())),
    }
}

/// A bare number is seconds.
fn interval(text: &str) -> Result<Duration, String> {
    let text = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    let length = text.parse::<jiff::SignedDuration>().ok().and_then(|length| Duration::try_from(length).ok());
    length.filter(|length| !length.is_zero()).ok_or_else(|| "write a time above zero, such as 10s or 1m30s".to_owned())
}
