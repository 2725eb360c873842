//! How long to wait before trying again, and when to give up.

use std::time::{Duration, Instant};

use super::control::{Interruption, Signals};
use crate::error::BatchError;
use crate::store::{Delay, EventKind};

const INITIAL_BACKOFF: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_secs(3);
/// How long a run in a terminal waits for a server to come back. A run under an executor waits until it is stopped.
pub const RETRY_LIMIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Retry {
    pub count: u32,
    since: Option<Instant>,
}

impl Retry {
    /// Waits before the next attempt. Fails if the error is not transient, if it has lasted longer than the retry
    /// limit, or if the run is halted.
    pub async fn wait_or_give_up(&mut self, error: BatchError, signals: &Signals<'_>) -> Result<(), Interruption> {
        let since = *self.since.get_or_insert_with(Instant::now);
        let transient = matches!(&error, BatchError::Database { error, .. } if error.is_transient());
        if !transient || signals.retry_limit.is_some_and(|limit| since.elapsed() > limit) {
            return Err(error.into());
        }
        self.pause(&error, signals).await
    }

    /// Sleeps with exponential backoff, whatever the error is. Fails if the run is halted.
    pub async fn pause(&mut self, error: &BatchError, signals: &Signals<'_>) -> Result<(), Interruption> {
        self.count += 1;
        if self.count.is_power_of_two() {
            signals.add_event(EventKind::Retried, format!("Trying again (attempt {}): {error}", self.count + 1));
        }
        // A halted run still gives a batch a few attempts, so that a brief fault does not leave the batch unfinished.
        if signals.lost_lock.borrow().is_some() || (signals.halt.is_cancelled() && self.count > 3) {
            return Err(Interruption::Stopped);
        }
        let pause = INITIAL_BACKOFF.saturating_mul(1 << (self.count - 1).min(10)).min(MAX_BACKOFF);
        if self.count > 2 {
            signals.set_delay(Some(Delay::Waiting(error.to_string())));
        }
        signals.sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        Ok(())
    }
}

/// Repeats work that is safe to repeat until it succeeds.
pub async fn with_retries<T>(
    signals: &Signals<'_>,
    mut work: impl AsyncFnMut() -> Result<T, BatchError>,
) -> Result<T, Interruption> {
    let mut retry = Retry::default();
    loop {
        match work().await {
            Ok(value) => return Ok(value),
            Err(error) => retry.wait_or_give_up(error, signals).await?,
        }
    }
}
