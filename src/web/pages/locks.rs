//! Who holds each job, and the way to clear a stale lock.

use std::time::Duration;

use actix_web::web::{Data, Form, Path};
use actix_web::{HttpResponse, Responder};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::Role;
use crate::store::locks::Holder;
use crate::store::{Run, RunState};
use crate::web::actions::unlock::{self, Blockage};
use crate::web::live::{self, Snapshot};
use crate::web::{App, Frame, Problem, Route, Visitor, filters, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/locks", Role::Viewer, list),
        Route::get("/locks/live", Role::Viewer, stream),
        Route::get("/locks/others", Role::Viewer, others),
        Route::get("/jobs/{job}/unlock", Role::Admin, confirm),
        Route::post("/jobs/{job}/unlock", Role::Admin, clear),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "locks/page.html")]
struct LocksPage {
    frame: Frame,
    live: Snapshot,
}

#[derive(Template)]
#[template(path = "locks/_runs.html")]
struct Runs {
    runs: Vec<Run>,
    is_admin: bool,
}

async fn snapshot(app: &App, is_admin: bool) -> Result<Snapshot, Problem> {
    let mut runs = app.store.unended_runs().await?;
    runs.retain(|run| run.state != RunState::Queued);
    let mut snapshot = Snapshot::default();
    snapshot.set("runs", Runs { runs, is_admin })?;
    Ok(snapshot)
}

async fn list(app: Data<App>, frame: Frame) -> Result<LocksPage, Problem> {
    Ok(LocksPage { live: snapshot(&app, frame.is_admin()).await?, frame })
}

async fn stream(app: Data<App>, visitor: Visitor) -> impl Responder {
    let is_admin = visitor.is(Role::Admin);
    let topic = format!("locks {is_admin}");
    live::stream(app.clone(), visitor, topic, Duration::from_secs(1), async move || snapshot(&app, is_admin).await)
}

/// Holders that the tracking tables do not know. Finding them takes both servers, so they come after the page.
#[derive(Template, WebTemplate)]
#[template(path = "locks/_others.html")]
struct Others {
    frame: Frame,
    holders: Vec<Holder>,
}

async fn others(app: Data<App>, frame: Frame) -> Result<Others, Problem> {
    let mut holders = unlock::holders(&app).await?;
    holders.retain(|holder| holder.run.is_none());
    Ok(Others { frame, holders })
}

#[derive(Template, WebTemplate)]
#[template(path = "locks/clear.html")]
struct ClearPage {
    frame: Frame,
    name: String,
    blockage: Option<Blockage>,
}

async fn confirm(app: Data<App>, frame: Frame, name: Path<String>) -> Result<ClearPage, Problem> {
    Ok(ClearPage { blockage: Blockage::find(&app, &frame.config, &name).await?, frame, name: name.into_inner() })
}

#[derive(Deserialize)]
struct Clear {
    seen: String,
    confirmation: String,
}

async fn clear(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    form: Form<Clear>,
) -> Result<HttpResponse, Problem> {
    input::confirm(&form.confirmation, &name)?;
    unlock::clear(&app, &visitor, &name, &form.seen).await?;
    Ok(reply::go_to_saying("/locks", &format!("{name} is free. Its next run carries on where this one ended.")))
}
