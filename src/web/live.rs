//! Live pages, over server-sent events.
//!
//! However many pages watch one topic, one task reads the tracking tables and renders it. A page gets every part when
//! it connects, and after that the parts that changed.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use actix_web::Responder;
use actix_web::web::Data;
use actix_web_lab::sse::{self, Sse};
use askama::Template;
use bytestring::ByteString;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::problem::Problem;
use super::{App, Visitor, filters};
use crate::mysql;
use crate::store::Moment;

/// How often a stream's visitor is looked up again, so that a revoked session does not watch on.
const RECHECK: Duration = Duration::from_secs(15);
/// How long the tracking tables may take before the page says that they do not answer.
const PATIENCE: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// The part that `ui::live` shows while the tracking tables cannot be read.
const TROUBLE: &str = "trouble";

/// The parts of a page that move, as HTML. Each goes into the element whose `sse-swap` names it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    parts: Vec<(&'static str, ByteString)>,
    /// Nothing will change any more.
    pub is_final: bool,
}

impl Snapshot {
    pub fn set(&mut self, name: &'static str, part: impl Template) -> askama::Result<()> {
        // A bare carriage return would end a line of the stream, and what follows would be read as a field.
        self.put(name, part.render()?.replace('\r', "&#13;").into());
        Ok(())
    }

    /// For the first rendering of the page.
    pub fn part(&self, name: &str) -> askama::filters::Safe<&str> {
        askama::filters::Safe(self.get(name).map_or("", |html| html))
    }

    fn get(&self, name: &str) -> Option<&ByteString> {
        self.parts.iter().find(|part| part.0 == name).map(|part| &part.1)
    }

    fn put(&mut self, name: &'static str, html: ByteString) {
        self.parts.retain(|part| part.0 != name);
        self.parts.push((name, html));
    }
}

#[derive(Default)]
pub struct Topics(Mutex<HashMap<String, watch::Sender<Snapshot>>>);

/// Streams a topic. `read` is called once each `period` while anyone watches, so the `topic` must name all that it
/// depends on, and its parts must hold no form and nothing of one visitor's.
pub fn stream(
    app: Data<App>,
    visitor: Visitor,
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
            () = lapse(&app, &visitor) => {}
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
#[template(path = "problem/_trouble.html")]
struct Trouble {
    problem: Problem,
    as_of: Moment,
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
    let mut as_of = Moment(jiff::Timestamp::now());
    loop {
        ticks.tick().await;
        let mut snapshot = publisher.borrow().clone();
        let silence = || Err(mysql::Error::silent_for(PATIENCE).into());
        match tokio::time::timeout(PATIENCE, read()).await.unwrap_or_else(|_| silence()) {
            Ok(fresh) => {
                (snapshot, as_of) = (fresh, Moment(jiff::Timestamp::now()));
                snapshot.put(TROUBLE, ByteString::new());
            }
            Err(problem) => drop(snapshot.set(TROUBLE, Trouble { problem, as_of })),
        }
        publisher.send_if_modified(|last| std::mem::replace(last, snapshot) != *last);
        // Under the lock, so that nobody subscribes between the look and the removal.
        let mut topics = app.topics.0.lock().expect("nothing panics under this lock");
        if publisher.is_closed() {
            topics.remove(&topic);
            return;
        }
    }
}

/// A page that reads slowly skips snapshots; none pile up for it.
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

async fn lapse(app: &App, visitor: &Visitor) {
    let mut ticks = tokio::time::interval_at(Instant::now() + RECHECK, RECHECK);
    loop {
        ticks.tick().await;
        if visitor.has_lapsed(app).await {
            return;
        }
    }
}
