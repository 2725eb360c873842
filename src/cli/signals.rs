use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Exit, Failure, Outcome, print_error};

/// Ctrl-C or SIGTERM cancels the token. A second one exits at once, which is as safe as any crash.
pub fn stop_on_signal(what_follows: &'static str) -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        print_error(format!("Graceful stop requested — {what_follows}"));
        trigger.cancel();
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        print_error("Stopping at once. No row is lost: run the same command again to continue.");
        std::process::exit(Exit::Stopped as i32);
    });
    Ok(stop)
}

/// For work that changes nothing. Ctrl-C or SIGTERM drops it, which also ends its statements on the servers.
pub async fn interruptible<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        outcome = Box::pin(work) => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Err(Failure::new(Exit::Stopped, "interrupted, and nothing has changed"))
}
