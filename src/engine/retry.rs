//! How long to wait before trying again, and when to give up.

use std::time::{Duration, Instant};

use super::control::Signals;
use super::{Failure, Setback};
use crate::store::EventKind;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// How long a run in a terminal waits for a server to come back. One under an executor waits until it is stopped.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Retry {
    pub count: u32,
    since: Option<Instant>,
}

impl Retry {
    /// Waits, unless the setback is not one that passes, or has not passed in `patience`, or the run is halted.
    pub async fn outlast(
        &mut self,
        setback: Setback,
        signals: &Signals<'_>,
        patience: Option<Duration>,
    ) -> Result<(), Option<Failure>> {
        let since = *self.since.get_or_insert_with(Instant::now);
        let transient = matches!(&setback, Setback::Database { error, .. } if error.is_transient());
        if !transient || patience.is_some_and(|patience| since.elapsed() > patience) {
            return Err(Some(setback.into()));
        }
        self.pause(&setback, signals).await
    }

    /// Fails with `None` if the run is halted.
    pub async fn pause(&mut self, setback: &Setback, signals: &Signals<'_>) -> Result<(), Option<Failure>> {
        self.count += 1;
        if self.count.is_power_of_two() {
            signals.note(EventKind::Retried, format!("Trying again (attempt {}): {setback}", self.count + 1));
        }
        // A halted run still gives a batch a few tries, so that it leaves none half done for a passing fault.
        if signals.lost.borrow().is_some() || (signals.halt.is_cancelled() && self.count > 3) {
            return Err(None);
        }
        let pause = FIRST_PAUSE.saturating_mul(1 << (self.count - 1).min(10)).min(LONGEST_PAUSE);
        if self.count > 2 {
            signals.set_waiting(Some(setback.to_string()));
        }
        signals.rest(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        Ok(())
    }
}

/// Repeats work that is safe to repeat until it succeeds.
pub async fn persist<T>(
    signals: &Signals<'_>,
    patience: Option<Duration>,
    mut work: impl AsyncFnMut() -> Result<T, Setback>,
) -> Result<T, Option<Failure>> {
    let mut retry = Retry::default();
    loop {
        match work().await {
            Ok(value) => return Ok(value),
            Err(setback) => retry.outlast(setback, signals, patience).await?,
        }
    }
}
