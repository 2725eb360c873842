use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Failure, Outcome, print_error};
use crate::exit_code::ExitCode;

/// Returns a token that Ctrl-C or SIGTERM cancels. A second signal exits immediately, which is safe because a run can
/// recover from a crash at any point.
pub fn stop_on_signal(next_step: &'static str) -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        print_error(format!("Graceful stop requested — {next_step}"));
        trigger.cancel();
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        print_error("Stopping immediately. No row is lost. Run the same command again to resume.");
        std::process::exit(ExitCode::Stopped as i32);
    });
    Ok(stop)
}

/// Runs read-only work until Ctrl-C or SIGTERM. A signal drops the future, which also cancels its statements on the
/// servers.
pub async fn interruptible<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        outcome = Box::pin(work) => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Err(Failure::new(ExitCode::Stopped, "interrupted. Nothing was changed"))
}
