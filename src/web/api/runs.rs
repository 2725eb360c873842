use actix_web::http::{StatusCode, header};
use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::listing;
use crate::accounts::Role;
use crate::config::Mode;
use crate::store::{Pace, RequestedState, Run, RunId, RunOptions};
use crate::web::actions::control;
use crate::web::actions::launch::{self, Launch, Launched};
use crate::web::input::Paging;
use crate::web::openapi_operation::Operation;
use crate::web::queries::RunQuery;
use crate::web::{App, Authentication, Problem, Route, client};

pub fn routes() -> Vec<Route> {
    let request = |path, wanted, id, summary| {
        let handler = move |app: Data<App>, auth: Authentication, id: Path<RunId>| async move {
            control::request(&app, &auth, *id, wanted).await.map(Json)
        };
        Route::post(path, Role::Operator, handler).documented(Operation::new::<Run>(id, summary))
    };
    vec![
        Route::post("/api/v1/jobs/{job}/runs", Role::Operator, start).documented(
            Operation::new::<Run>("startRun", "Queue a run. Repeating an Idempotency-Key returns the original run")
                .body::<NewRun>(),
        ),
        Route::get("/api/v1/runs", Role::Viewer, list)
            .documented(Operation::new::<Runs>("listRuns", "List runs").query::<RunQuery>().query::<Paging>()),
        Route::get("/api/v1/runs/{id}", Role::Viewer, show).documented(Operation::new::<Run>("getRun", "Get a run")),
        request(
            "/api/v1/runs/{id}/pause",
            RequestedState::Pause,
            "pauseRun",
            "Ask a run to pause after its current batch",
        ),
        request("/api/v1/runs/{id}/resume", RequestedState::Run, "resumeRun", "Resume a paused run"),
        request("/api/v1/runs/{id}/stop", RequestedState::Stop, "stopRun", "Ask a run to stop after its current batch"),
        Route::post("/api/v1/runs/{id}/pace", Role::Operator, set_pace).documented(
            Operation::new::<Run>("paceRun", "Set a run's speed limits. Omitted limits use the job's settings")
                .body::<Pace>(),
        ),
    ]
}

// Unknown fields are rejected, because ignoring one such as `dry_run` would start a run that deletes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    mode: Mode,
    /// Allows DELETE triggers in the source to fire.
    #[serde(default)]
    force_triggers: bool,
}

async fn start(
    app: Data<App>,
    auth: Authentication,
    request: HttpRequest,
    name: Path<String>,
    body: Json<NewRun>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let options = RunOptions { force_triggers: body.force_triggers, ..RunOptions::default() };
    let new_run = Launch { mode: body.mode, options, plan_id: None, key: client::header(&request, "idempotency-key") };
    Ok(created(launch::launch(&app, &auth, &config, config.job(&name)?, new_run).await?))
}

/// Responds with 201 for a new run, and with 200 for one that an earlier request created.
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

async fn set_pace(
    app: Data<App>,
    auth: Authentication,
    id: Path<RunId>,
    pace: Json<Pace>,
) -> Result<Json<Run>, Problem> {
    control::set_pace(&app, &auth, *id, *pace).await.map(Json)
}
