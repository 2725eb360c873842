//! Decides whether a batch may start. If it may not, the reason is reported in the run's status, events and log.

use std::time::{Duration, Instant};

use super::control::{Interruption, RunPermit, Signals};
use crate::store::{Delay, EventKind, RequestedState};
use crate::throttle::{Throttle, Wait};

/// How often a waiting run checks whether it may continue, or has been asked to pause or stop.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How often the log repeats the reason for a wait, with the latest measurement.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);
/// A measurement that hovers around its limit causes many short waits. After the first, only waits of at least this
/// length are reported.
const MIN_REPORTED_WAIT: Duration = Duration::from_secs(2);

pub struct StartGate {
    pub throttle: Throttle,
    /// When the current wait began, and whether it has been reported.
    blocked_since: Option<(Instant, bool)>,
    reported_at: Option<Instant>,
    /// Whether the run is in a wait that may last for hours. It then closes all connections except those that hold its
    /// locks.
    pub is_long_wait: bool,
}

impl StartGate {
    pub fn new(throttle: Throttle) -> Self {
        Self { throttle, blocked_since: None, reported_at: None, is_long_wait: false }
    }

    /// Waits until a batch may start.
    pub async fn wait(&mut self, signals: &Signals<'_>) -> Result<(), Interruption> {
        while let Some(time) = self.must_wait(signals).await {
            signals.halt.run_until_cancelled(tokio::time::sleep(time)).await.ok_or(Interruption::Stopped)?;
        }
        Ok(())
    }

    /// Returns how long to sleep before asking again, or `None` if a batch may start.
    pub async fn must_wait(&mut self, signals: &Signals<'_>) -> Option<Duration> {
        let is_paused = signals.requested_state.get() == RequestedState::Pause;
        let may_work = !is_paused && self.throttle.is_window_open();
        let has_permit = signals.control.permit.as_ref().is_none_or(|permit| permit.set_wanted(may_work));
        self.is_long_wait = !(may_work && has_permit);
        if self.is_long_wait {
            self.throttle.close().await;
        }
        if is_paused || (may_work && !has_permit) {
            signals.set_delay(Some(Delay::Waiting(if is_paused { "paused" } else { RunPermit::BUSY }.to_owned())));
            return Some(POLL_INTERVAL);
        }
        let Some(wait) = signals.halt.run_until_cancelled(self.throttle.check()).await else {
            return Some(Duration::ZERO);
        };
        match wait.as_ref().filter(|wait| wait.is_blocked) {
            Some(wait) => self.report_wait(signals, &wait.reason),
            None => {
                if let Some((since, true)) = self.blocked_since.take() {
                    signals.add_event(
                        EventKind::Continued,
                        format!("Resumed after waiting for {} s", since.elapsed().as_secs()),
                    );
                }
            }
        }
        // A run that sleeps briefly after each batch is making progress, so its status must not flicker between running
        // and waiting.
        let slowed = self.throttle.backoff().map(|(_, reason)| Delay::Slowed(reason.to_string()));
        let is_long =
            |wait: &Wait| wait.retry_after > MIN_REPORTED_WAIT || (slowed.is_none() && signals.delay().is_some());
        let shown = wait.as_ref().filter(|wait| wait.is_blocked || is_long(wait));
        signals.set_delay(shown.map(|wait| Delay::Waiting(wait.reason.clone())).or(slowed));
        // The time window may have opened since the check above. The run then has no permit yet, and must ask again.
        wait.map(|wait| wait.retry_after.min(POLL_INTERVAL)).or(self.is_long_wait.then_some(Duration::ZERO))
    }

    fn report_wait(&mut self, signals: &Signals<'_>, reason: &str) {
        let (since, is_reported) = self.blocked_since.get_or_insert((Instant::now(), false));
        let is_reminder_due = self.reported_at.is_none_or(|time| time.elapsed() > REMINDER_INTERVAL);
        if !*is_reported && (is_reminder_due || since.elapsed() > MIN_REPORTED_WAIT) {
            signals.add_event(EventKind::Waiting, format!("Waiting: {reason}"));
        } else if is_reminder_due {
            tracing::info!("Still waiting after {} s: {reason}", since.elapsed().as_secs());
        } else {
            return;
        }
        (*is_reported, self.reported_at) = (true, Some(Instant::now()));
    }
}
