//! The buttons and the form on a run's page. The page shows their effect through its stream.

use actix_web::web::{Data, Form, Path};
use actix_web::{HttpRequest, HttpResponse};
use serde::Deserialize;

use crate::accounts::Role;
use crate::store::{Pace, RequestedState, RunId};
use crate::web::actions::control;
use crate::web::{App, Authentication, Problem, Route, client, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/runs/{id}/control", Role::Operator, request),
        Route::post("/runs/{id}/pace", Role::Operator, set_pace),
    ]
}

#[derive(Deserialize)]
struct ControlForm {
    wanted: RequestedState,
}

async fn request(
    app: Data<App>,
    auth: Authentication,
    request: HttpRequest,
    id: Path<RunId>,
    form: Form<ControlForm>,
) -> Result<HttpResponse, Problem> {
    control::request(&app, &auth, *id, form.wanted).await?;
    Ok(stay_on_page(&request, *id, ""))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PaceForm {
    #[serde(deserialize_with = "input::optional")]
    batch_size: Option<usize>,
    #[serde(deserialize_with = "input::optional")]
    sleep_seconds: Option<f64>,
    #[serde(deserialize_with = "input::optional")]
    max_rows_per_second: Option<u64>,
    #[serde(deserialize_with = "input::optional")]
    workers: Option<usize>,
}

async fn set_pace(
    app: Data<App>,
    auth: Authentication,
    request: HttpRequest,
    id: Path<RunId>,
    form: Form<PaceForm>,
) -> Result<HttpResponse, Problem> {
    let PaceForm { batch_size, sleep_seconds, max_rows_per_second, workers } = form.into_inner();
    control::set_pace(&app, &auth, *id, Pace { batch_size, sleep_seconds, max_rows_per_second, workers }).await?;
    Ok(stay_on_page(
        &request,
        *id,
        r#"<p class="notice good small" role="status">Saved. The limits apply from the next batch.</p>"#,
    ))
}

fn stay_on_page(request: &HttpRequest, id: RunId, outcome: &'static str) -> HttpResponse {
    match client::is_htmx(request) {
        true => HttpResponse::Ok().content_type("text/html").body(outcome),
        false => reply::redirect(&format!("/runs/{id}")),
    }
}
