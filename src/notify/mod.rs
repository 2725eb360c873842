//! Sends notifications to webhooks, in Slack's format.

mod notice;
mod post;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinSet;
use tracing::Instrument;

pub use notice::Notice;

use crate::config::Config;

/// How long a process that is about to exit waits for its remaining notifications to be delivered.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);

/// Sends notifications in the background. It does not use a database, so that it can also report a run that failed
/// because a database is down.
#[derive(Clone, Default)]
pub struct Notifier {
    in_flight: Rc<RefCell<JoinSet<()>>>,
}

impl Notifier {
    /// Returns immediately. The requests are sent by tasks on the current runtime.
    pub fn send(&self, config: &Config, notice: &Notice) {
        let body = notice.body(config.server.public_url.as_deref());
        let span = tracing::error_span!("notice", job = notice.job, run = notice.run.map(|id| id.0));
        let mut in_flight = self.in_flight.borrow_mut();
        while in_flight.try_join_next().is_some() {}
        for (index, hook) in config.notifications.iter().enumerate() {
            if hook.events.contains(&notice.occasion) {
                let delivery = post::with_retries(index + 1, hook.url.clone(), body.clone());
                in_flight.spawn(delivery.instrument(span.clone()));
            }
        }
    }

    pub async fn finish(self) {
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, self.in_flight.take().join_all()).await.is_err() {
            tracing::warn!("exiting without waiting any longer for a notification that has not been delivered");
        }
    }
}
