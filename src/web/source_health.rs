//! Whether the source answers. It is asked only while someone looks at a page, and no page waits for the answer.

use std::time::Duration;

use actix_web::web::Data;
use sqlx::Connection as _;
use tokio::sync::{Mutex, watch};

use super::App;

const ASK_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct SourceHealth {
    error: watch::Sender<Option<String>>,
    asking: Mutex<()>,
}

/// Why the source could not be reached when it was last asked.
pub fn trouble(app: &Data<App>) -> Option<String> {
    if app.source_health.asking.try_lock().is_ok() {
        actix_web::rt::spawn(ask(app.clone()));
    }
    app.source_health.error.borrow().clone()
}

/// Goes on until the source answers, so that no page shows an outage that is over.
async fn ask(app: Data<App>) {
    let Ok(_asking) = app.source_health.asking.try_lock() else { return };
    loop {
        let answer =
            async { Ok::<_, crate::mysql::Error>(app.config().source.endpoint.connect().await?.close().await?) }.await;
        app.source_health.error.send_replace(answer.as_ref().err().map(ToString::to_string));
        tokio::time::sleep(ASK_EVERY).await;
        if answer.is_ok() {
            return;
        }
    }
}
