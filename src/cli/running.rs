//! What the commands that start a run have in common.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::{Exit, Failure, Globals, Outcome, print_error, progress, summary, unlock};
use crate::config::{Config, Mode};
use crate::engine::{self, Control, Launch};
use crate::store::admission::RunRequest;
use crate::store::{Origin, RestoreSelection, RunOptions};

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
}

pub async fn run(
    globals: &Globals,
    config: &Config,
    mode: Mode,
    flags: &Flags,
    restore: Option<RestoreSelection>,
) -> Outcome {
    let job = globals.job(config)?;
    let control = Control::default();
    stop_on_signal(&control)?;
    if flags.force {
        unlock::clear(config, job, async |_| Ok(())).await?;
    }
    let options = RunOptions {
        force_triggers: flags.force_triggers,
        skip_verify: globals.skip_verify,
        skip_preflight: flags.skip_validate_preflight,
        restore,
    };
    let request = RunRequest {
        mode,
        origin: Origin::Terminal,
        requested_by: whoami::username(),
        options,
        plan_id: None,
        request_key: None,
    };
    let running = Box::pin(engine::run(config, job, Launch::Now(request), &control));
    let outcome = progress::show(&control, flags.progress, globals.json, running).await.map_err(failure)?;
    globals.report(&outcome, || summary::of_outcome(&outcome))?;
    match Exit::from_repr(outcome.exit_code) {
        None => Ok(()),
        Some(exit @ Exit::Stopped) => Err(Failure::reported(exit)),
        Some(exit) => Err(Failure::new(exit, outcome.reason.unwrap_or_default())),
    }
}

pub fn failure(failure: engine::Failure) -> Failure {
    Failure::new(Exit::from_repr(failure.exit_code()).unwrap_or(Exit::Failure), failure.to_string())
}

fn stop_on_signal(control: &Control) -> std::io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = control.stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        print_error("Graceful stop requested — finishing current batch");
        stop.cancel();
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        print_error("Stopping at once. No row is lost: run the same command again to continue.");
        std::process::exit(Exit::Stopped as i32);
    });
    Ok(())
}

/// A bare number is seconds.
fn interval(text: &str) -> Result<Duration, String> {
    let text = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    let length = text.parse::<jiff::SignedDuration>().ok().and_then(|length| Duration::try_from(length).ok());
    length.filter(|length| !length.is_zero()).ok_or_else(|| "write a time above zero, such as 10s or 1m30s".to_owned())
}
