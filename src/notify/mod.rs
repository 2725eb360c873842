//! Tells people what needs them, through webhooks in Slack's format.

mod notice;
mod post;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinSet;
use tracing::Instrument;

pub use notice::Notice;

use crate::config::Config;

/// How long a process that is about to exit waits for its last notices.
const LAST_WAIT: Duration = Duration::from_secs(8);

/// Sends notices in the background. It needs no database: a run that fails because one is down must be told of too.
#[derive(Clone, Default)]
pub struct Courier {
    underway: Rc<RefCell<JoinSet<()>>>,
}

impl Courier {
    /// Returns at once. The current runtime does the sending.
    pub fn send(&self, config: &Config, notice: &Notice) {
        let body = notice.body(config.server.public_url.as_deref());
        let span = tracing::error_span!("notice", job = notice.job, run = notice.run);
        let mut underway = self.underway.borrow_mut();
        while underway.try_join_next().is_some() {}
        for (index, hook) in config.notifications.iter().enumerate() {
            if hook.events.contains(&notice.occasion) {
                let delivery = post::with_retries(index + 1, hook.url.clone(), body.clone());
                underway.spawn(delivery.instrument(span.clone()));
            }
        }
    }

    pub async fn finish(self) {
        if tokio::time::timeout(LAST_WAIT, self.underway.take().join_all()).await.is_err() {
            tracing::warn!("gave up on a notification that was still being tried");
        }
    }
}
