//! Live pages, over server-sent events.
//!
//! However many pages watch one topic, one task reads the tracking tables and renders it. A page gets every part when
//! it connects, and after that the parts that changed.

use std::time::Duration;

use actix_web::Responder;
use actix_web::web::Data;
use actix_web_lab::sse::{self, Sse};
use askama::Template;
use bytestring::ByteString;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::live_topics::Snapshot;
use super::problem::Problem;
use super::{App, Authentication, filters};
use crate::mysql;
use crate::store::UtcTime;

/// How often a stream's user is authenticated again, so that a revoked session stops receiving updates.
const REAUTH_INTERVAL: Duration = Duration::from_secs(15);
/// How long a read of the tracking tables may take before the page reports an outage.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// The part that `ui::live` shows while the tracking tables cannot be read.
const OUTAGE_PART: &str = "outage";

/// Streams a topic. One `read` is called each `period` and shared by all subscribers. The `topic` must therefore
/// include everything that `read` depends on, and the parts must contain no form and nothing specific to one user.
pub fn stream(
    app: Data<App>,
    auth: Authentication,
    topic: String,
    period: Duration,
    read: impl AsyncFnMut() -> Result<Snapshot, Problem> + 'static,
) -> impl Responder {
    let mut topics = app.topics.0.lock().expect("nothing panics under this lock");
    let publisher = topics.entry(topic.clone()).or_insert_with(|| {
        let publisher = watch::Sender::default();
        actix_web::rt::spawn(publish(app.clone(), topic, publisher.clone(), period, read));
        publisher
    });
    let (page, events) = mpsc::channel(16);
    let (snapshots, app) = (publisher.subscribe(), app.clone());
    actix_web::rt::spawn(async move {
        tokio::select! {
            () = app.shutdown.cancelled() => {}
            () = page.closed() => {}
            () = wait_until_revoked(&app, &auth) => {}
            _ = forward(snapshots, &page) => {}
        }
    });
    Sse::from_infallible_receiver(events)
        .with_keep_alive(KEEP_ALIVE)
        .with_retry_duration(Duration::from_secs(1))
        .customize()
        .insert_header(("x-accel-buffering", "no"))
}

#[derive(Template)]
#[template(path = "problem/_outage.html")]
struct OutageNotice {
    problem: Problem,
    as_of: UtcTime,
}

async fn publish(
    app: Data<App>,
    topic: String,
    publisher: watch::Sender<Snapshot>,
    period: Duration,
    mut read: impl AsyncFnMut() -> Result<Snapshot, Problem>,
) {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut as_of = UtcTime(jiff::Timestamp::now());
    loop {
        ticks.tick().await;
        let mut snapshot = publisher.borrow().clone();
        let timed_out = || Err(mysql::Error::timed_out(READ_TIMEOUT).into());
        match tokio::time::timeout(READ_TIMEOUT, read()).await.unwrap_or_else(|_| timed_out()) {
            Ok(fresh) => {
                (snapshot, as_of) = (fresh, UtcTime(jiff::Timestamp::now()));
                snapshot.put(OUTAGE_PART, ByteString::new());
            }
            Err(problem) => drop(snapshot.set(OUTAGE_PART, OutageNotice { problem, as_of })),
        }
        publisher.send_if_modified(|last| std::mem::replace(last, snapshot) != *last);
        // Holding the lock keeps anyone from subscribing between the check and the removal.
        let mut topics = app.topics.0.lock().expect("nothing panics under this lock");
        if publisher.is_closed() {
            topics.remove(&topic);
            return;
        }
    }
}

/// Sends the changed parts to one client. A slow client skips snapshots, so none pile up.
async fn forward(mut snapshots: watch::Receiver<Snapshot>, page: &mpsc::Sender<sse::Event>) -> Option<()> {
    let mut sent = Snapshot::default();
    loop {
        let snapshot = snapshots.borrow_and_update().clone();
        for (name, html) in snapshot.parts.iter().filter(|(name, html)| sent.get(name) != Some(html)) {
            page.send(sse::Data::new(html.clone()).event(*name).into()).await.ok()?;
        }
        if snapshot.is_final {
            return page.send(sse::Data::new("").event("end").into()).await.ok();
        }
        sent = snapshot;
        snapshots.changed().await.ok()?;
    }
}

async fn wait_until_revoked(app: &App, auth: &Authentication) {
    let mut ticks = tokio::time::interval_at(Instant::now() + REAUTH_INTERVAL, REAUTH_INTERVAL);
    loop {
        ticks.tick().await;
        if auth.is_revoked(app).await {
            return;
        }
    }
}
