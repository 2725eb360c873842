//! The page that says what a restore will do, and starts it.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use super::launch::Confirmed;
use super::preview::PreviewPart;
use crate::accounts::{Role, random_secret};
use crate::config::{Job, Mode};
use crate::plan::PreviewRequest;
use crate::store::{RestoreSelection, Run, RunId};
use crate::web::actions::find::Restore;
use crate::web::{App, Frame, Problem, Route, Visitor, filters, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/restore", Role::Operator, show),
        Route::get("/jobs/{job}/restore/preview", Role::Operator, preview),
        Route::post("/jobs/{job}/restore", Role::Operator, start),
    ]
}

/// What to bring back, in the address of all three routes.
#[derive(Deserialize)]
struct Asked {
    key: Option<String>,
    run: Option<RunId>,
}

impl Asked {
    fn restore(&self) -> Restore {
        Restore { keys: Vec::from_iter(self.key.clone()), run: self.run, ..Restore::default() }
    }
}

#[derive(Template, WebTemplate)]
#[template(path = "launch/restore.html")]
struct RestorePage {
    frame: Frame,
    job: Job,
    selection: RestoreSelection,
    busy: Option<Run>,
    key: String,
}

async fn show(app: Data<App>, frame: Frame, name: Path<String>, asked: Query<Asked>) -> Result<RestorePage, Problem> {
    let job = frame.config.job(&name)?.clone();
    let busy = app.store.busy_run(&job.name).await?;
    Ok(RestorePage { frame, job, selection: asked.restore().selection()?, busy, key: random_secret() })
}

async fn preview(
    app: Data<App>,
    mut frame: Frame,
    name: Path<String>,
    asked: Query<Asked>,
) -> Result<PreviewPart, Problem> {
    let config = frame.config.clone();
    let job = config.job(&name)?;
    let (config, options) = asked.restore().options(&app, &config, job).await?;
    frame.config = config.into();
    PreviewPart::read(&app, frame, job, &PreviewRequest { mode: Mode::Restore, options }).await
}

async fn start(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    asked: Query<Asked>,
    form: Form<Confirmed>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    form.check(&config, job, Mode::Restore)?;
    let Confirmed { force_triggers, accept_changed, .. } = *form;
    let launched = Restore { force_triggers, accept_changed, ..asked.restore() }
        .launch(&app, &visitor, &config, job, Some(&form.key))
        .await?;
    Ok(reply::go_to(&format!("/runs/{}", launched.run.id)))
}
