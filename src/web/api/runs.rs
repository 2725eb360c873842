use actix_web::http::{StatusCode, header};
use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Operation, listing};
use crate::accounts::Role;
use crate::config::Mode;
use crate::store::{Pace, Run, RunId, RunOptions, Wanted};
use crate::web::actions::control;
use crate::web::actions::launch::{self, Launch, Launched};
use crate::web::input::Paging;
use crate::web::queries::RunQuery;
use crate::web::{App, Problem, Route, Visitor, client};

pub fn routes() -> Vec<Route> {
    let request = |path, wanted, id, summary| {
        let handler = move |app: Data<App>, visitor: Visitor, id: Path<RunId>| async move {
            control::request(&app, &visitor, *id, wanted).await.map(Json)
        };
        Route::post(path, Role::Operator, handler).documented(Operation::new::<Run>(id, summary))
    };
    vec![
        Route::post("/api/v1/jobs/{job}/runs", Role::Operator, start).documented(
            Operation::new::<Run>("startRun", "Queue a run; a repeat of an Idempotency-Key gives the first one's run")
                .takes::<NewRun>(),
        ),
        Route::get("/api/v1/runs", Role::Viewer, list)
            .documented(Operation::new::<Runs>("listRuns", "Runs").query::<RunQuery>().query::<Paging>()),
        Route::get("/api/v1/runs/{id}", Role::Viewer, show).documented(Operation::new::<Run>("getRun", "A run")),
        request("/api/v1/runs/{id}/pause", Wanted::Pause, "pauseRun", "Ask a run to pause after its current batch"),
        request("/api/v1/runs/{id}/resume", Wanted::Run, "resumeRun", "Let a paused run go on"),
        request("/api/v1/runs/{id}/stop", Wanted::Stop, "stopRun", "Ask a run to stop after its current batch"),
        Route::post("/api/v1/runs/{id}/pace", Role::Operator, set_pace).documented(
            Operation::new::<Run>("paceRun", "Change a run's pace; what is left out is the job's own").takes::<Pace>(),
        ),
    ]
}

// A field that was ignored, such as `dry_run`, would start a run that deletes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    mode: Mode,
    /// Go ahead although source tables have DELETE triggers.
    #[serde(default)]
    force_triggers: bool,
}

async fn start(
    app: Data<App>,
    visitor: Visitor,
    request: HttpRequest,
    name: Path<String>,
    body: Json<NewRun>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let options = RunOptions { force_triggers: body.force_triggers, ..RunOptions::default() };
    let wish = Launch { mode: body.mode, options, plan_id: None, key: client::header(&request, "idempotency-key") };
    Ok(created(launch::launch(&app, &visitor, &config, config.job(&name)?, wish).await?))
}

/// 201 with a run that is new, and 200 with one that an earlier request made.
pub fn created(Launched { run, is_repeat }: Launched) -> HttpResponse {
    let status = if is_repeat { StatusCode::OK } else { StatusCode::CREATED };
    HttpResponse::build(status).insert_header((header::LOCATION, format!("/api/v1/runs/{}", run.id))).json(run)
}

listing!(Runs, runs: Run);

async fn list(app: Data<App>, query: Query<RunQuery>, paging: Query<Paging>) -> Result<Json<Runs>, Problem> {
    Ok(Runs::of(query.read(&app.store, paging.slice()).await?))
}

async fn show(app: Data<App>, id: Path<RunId>) -> Result<Json<Run>, Problem> {
    app.run(*id).await.map(Json)
}

async fn set_pace(app: Data<App>, visitor: Visitor, id: Path<RunId>, pace: Json<Pace>) -> Result<Json<Run>, Problem> {
    control::set_pace(&app, &visitor, *id, *pace).await.map(Json)
}
