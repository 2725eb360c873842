//! The page that says what a restore will do, and starts it.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use super::launch::LaunchForm;
use super::preview::PreviewPart;
use crate::accounts::{Role, random_secret};
use crate::config::{Job, Mode};
use crate::preview::PreviewRequest;
use crate::store::{RestoreSelection, Run, RunId};
use crate::web::actions::find::Restore;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/restore", Role::Operator, show),
        Route::get("/jobs/{job}/restore/preview", Role::Operator, preview),
        Route::post("/jobs/{job}/restore", Role::Operator, start),
    ]
}

/// The rows to restore. All three routes take these query parameters.
#[derive(Deserialize)]
struct RestoreQuery {
    key: Option<String>,
    run: Option<RunId>,
}

impl RestoreQuery {
    fn restore(&self) -> Restore {
        Restore { keys: Vec::from_iter(self.key.clone()), run: self.run, ..Restore::default() }
    }
}

#[derive(Template, WebTemplate)]
#[template(path = "launch/restore.html")]
struct RestorePage {
    context: PageContext,
    job: Job,
    selection: RestoreSelection,
    busy: Option<Run>,
    key: String,
}

async fn show(
    app: Data<App>,
    context: PageContext,
    name: Path<String>,
    query: Query<RestoreQuery>,
) -> Result<RestorePage, Problem> {
    let job = context.config.job(&name)?.clone();
    let busy = app.store.runs().active_or_queued(&job.name).await?;
    Ok(RestorePage { context, job, selection: query.restore().selection()?, busy, key: random_secret() })
}

async fn preview(
    app: Data<App>,
    mut context: PageContext,
    name: Path<String>,
    query: Query<RestoreQuery>,
) -> Result<PreviewPart, Problem> {
    let config = context.config.clone();
    let job = config.job(&name)?;
    let (config, options) = query.restore().options(&app, &config, job).await?;
    context.config = config.into();
    PreviewPart::read(&app, context, job, &PreviewRequest { mode: Mode::Restore, options }).await
}

async fn start(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    query: Query<RestoreQuery>,
    form: Form<LaunchForm>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    form.check(&config, job, Mode::Restore)?;
    let LaunchForm { force_triggers, accept_changed, .. } = *form;
    let launched = Restore { force_triggers, accept_changed, ..query.restore() }
        .launch(&app, &auth, &config, job, Some(&form.key))
        .await?;
    Ok(reply::redirect(&format!("/runs/{}", launched.run.id)))
}
