//! Whether a batch may start now. If not, says why, where people can see it.

use std::time::{Duration, Instant};

use super::Halt;
use super::control::{Signals, Turn};
use crate::store::{EventKind, Run, Wanted};
use crate::throttle::{Throttle, Wait};

/// How soon a waiting run notices what is asked of it.
pub const POLL: Duration = Duration::from_millis(100);
/// The log repeats a hold's reason this often, with its latest reading.
const REMIND_EVERY: Duration = Duration::from_secs(60);
/// A signal that hovers at its limit makes many short holds. After the first, only those this long are told of.
const NOTABLE: Duration = Duration::from_secs(2);

pub struct Gate {
    pub throttle: Throttle,
    /// Since when the run has been held, and whether people have been told.
    hold: Option<(Instant, bool)>,
    told_at: Option<Instant>,
    /// Whether the run is in a wait that may last for hours, in which it keeps no connection but those of its locks.
    pub is_parked: bool,
}

impl Gate {
    pub fn new(throttle: Throttle) -> Self {
        Self { throttle, hold: None, told_at: None, is_parked: false }
    }

    /// Until a batch may start.
    pub async fn wait(&mut self, signals: &Signals<'_>) -> Result<(), Halt> {
        while let Some(time) = self.must_wait(signals).await {
            signals.halt.run_until_cancelled(tokio::time::sleep(time)).await.ok_or(None)?;
        }
        Ok(())
    }

    /// How long to rest before asking again. `None` means go.
    pub async fn must_wait(&mut self, signals: &Signals<'_>) -> Option<Duration> {
        let is_paused = signals.wanted.get() == Wanted::Pause;
        let may_work = !is_paused && self.throttle.is_window_open();
        let has_turn = signals.control.turn.as_ref().is_none_or(|turn| turn.set_wanted(may_work));
        self.is_parked = !(may_work && has_turn);
        if self.is_parked {
            self.throttle.close().await;
        }
        if is_paused || (may_work && !has_turn) {
            signals.set_waiting(Some(if is_paused { "paused" } else { Turn::BUSY }.to_owned()));
            return Some(POLL);
        }
        let Some(wait) = signals.halt.run_until_cancelled(self.throttle.check()).await else {
            return Some(Duration::ZERO);
        };
        match wait.as_ref().filter(|wait| wait.is_hold) {
            Some(hold) => self.tell(signals, &hold.reason),
            None => {
                if let Some((since, true)) = self.hold.take() {
                    signals.note(
                        EventKind::Continued,
                        format!("Going on after a wait of {} s", since.elapsed().as_secs()),
                    );
                }
            }
        }
        // A run that rests briefly after each batch is moving, and must not flicker between running and waiting.
        let slowed = self.throttle.easing().map(|(_, reason)| format!("{}{reason}", Run::SLOWED));
        let is_long = |wait: &Wait| wait.retry_after > NOTABLE || (slowed.is_none() && signals.waiting().is_some());
        let shown = wait.as_ref().filter(|wait| wait.is_hold || is_long(wait));
        signals.set_waiting(shown.map(|wait| wait.reason.clone()).or(slowed));
        // The window may have opened this instant, and the run has no turn yet.
        wait.map(|wait| wait.retry_after.min(POLL)).or(self.is_parked.then_some(Duration::ZERO))
    }

    fn tell(&mut self, signals: &Signals<'_>, reason: &str) {
        let (since, is_told) = self.hold.get_or_insert((Instant::now(), false));
        let is_news = self.told_at.is_none_or(|time| time.elapsed() > REMIND_EVERY);
        if !*is_told && (is_news || since.elapsed() > NOTABLE) {
            signals.note(EventKind::Waiting, format!("Waiting: {reason}"));
        } else if is_news {
            tracing::info!("Still waiting, after {} s: {reason}", since.elapsed().as_secs());
        } else {
            return;
        }
        (*is_told, self.told_at) = (true, Some(Instant::now()));
    }
}
