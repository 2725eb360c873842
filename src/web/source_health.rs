//! Tracks whether the source is reachable. Checks start only when a page is viewed, and no page waits for one.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Connection as _;
use tokio::sync::{Mutex, watch};

use crate::config::WatchedConfig;

const CHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct SourceHealth {
    error: watch::Sender<Option<String>>,
    checking: Mutex<()>,
}

impl SourceHealth {
    /// Returns the error of the latest check, and starts another check unless one is in progress.
    pub fn latest_error(self: &Arc<Self>, config: &WatchedConfig) -> Option<String> {
        if self.checking.try_lock().is_ok() {
            actix_web::rt::spawn(self.clone().check(config.clone()));
        }
        self.error.borrow().clone()
    }

    /// Repeats until the source answers, so that no page shows an outage that has ended.
    async fn check(self: Arc<Self>, config: WatchedConfig) {
        let Ok(_checking) = self.checking.try_lock() else { return };
        loop {
            let answer = async {
                Ok::<_, crate::mysql::Error>(config.current().source.endpoint.connect().await?.close().await?)
            }
            .await;
            self.error.send_replace(answer.as_ref().err().map(ToString::to_string));
            tokio::time::sleep(CHECK_INTERVAL).await;
            if answer.is_ok() {
                return;
            }
        }
    }
}
