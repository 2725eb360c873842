//! The list of locks, and the page that clears a stale one.

use std::time::Duration;

use actix_web::web::{Data, Form, Path};
use actix_web::{HttpResponse, Responder};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::Role;
use crate::locks::LockHolder;
use crate::store::{Run, RunState};
use crate::web::actions::unlock::{self, JobBlocker};
use crate::web::live;
use crate::web::live_topics::Snapshot;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, input, reply};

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
    context: PageContext,
    live: Snapshot,
}

#[derive(Template)]
#[template(path = "locks/_runs.html")]
struct Runs {
    runs: Vec<Run>,
    is_admin: bool,
}

async fn snapshot(app: &App, is_admin: bool) -> Result<Snapshot, Problem> {
    let mut runs = app.store.runs().unended().await?;
    runs.retain(|run| run.state != RunState::Queued);
    let mut snapshot = Snapshot::default();
    snapshot.set("runs", Runs { runs, is_admin })?;
    Ok(snapshot)
}

async fn list(app: Data<App>, context: PageContext) -> Result<LocksPage, Problem> {
    Ok(LocksPage { live: snapshot(&app, context.is_admin()).await?, context })
}

async fn stream(app: Data<App>, auth: Authentication) -> impl Responder {
    let is_admin = auth.has_role(Role::Admin);
    let topic = format!("locks {is_admin}");
    live::stream(app.clone(), auth, topic, Duration::from_secs(1), async move || snapshot(&app, is_admin).await)
}

/// Lock holders that are not in the tracking tables. Finding them queries both servers, so they load after the page.
#[derive(Template, WebTemplate)]
#[template(path = "locks/_other_holders.html")]
struct OtherHolders {
    context: PageContext,
    holders: Vec<LockHolder>,
}

async fn others(app: Data<App>, context: PageContext) -> Result<OtherHolders, Problem> {
    let mut holders = unlock::holders(&app).await?;
    holders.retain(|holder| holder.run.is_none());
    Ok(OtherHolders { context, holders })
}

#[derive(Template, WebTemplate)]
#[template(path = "locks/clear.html")]
struct ClearPage {
    context: PageContext,
    name: String,
    blocker: Option<JobBlocker>,
}

async fn confirm(app: Data<App>, context: PageContext, name: Path<String>) -> Result<ClearPage, Problem> {
    Ok(ClearPage { blocker: JobBlocker::find(&app, &context.config, &name).await?, context, name: name.into_inner() })
}

#[derive(Deserialize)]
struct ClearForm {
    seen: String,
    confirmation: String,
}

async fn clear(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    form: Form<ClearForm>,
) -> Result<HttpResponse, Problem> {
    input::confirm(&form.confirmation, &name)?;
    unlock::clear(&app, &auth, &name, &form.seen).await?;
    Ok(reply::redirect_with_notice(
        "/locks",
        &format!("Cleared the lock of {name}. Its next run resumes where this one stopped."),
    ))
}
