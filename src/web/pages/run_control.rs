//! The buttons and the form on a run's page. The page shows their effect through its stream.

use actix_web::web::{Data, Form, Path};
use actix_web::{HttpRequest, HttpResponse};
use serde::Deserialize;

use crate::accounts::Role;
use crate::store::{Pace, RunId, Wanted};
use crate::web::actions::control;
use crate::web::{App, Problem, Route, Visitor, client, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/runs/{id}/control", Role::Operator, request),
        Route::post("/runs/{id}/pace", Role::Operator, set_pace),
    ]
}

#[derive(Deserialize)]
struct Wish {
    wanted: Wanted,
}

async fn request(
    app: Data<App>,
    visitor: Visitor,
    request: HttpRequest,
    id: Path<RunId>,
    form: Form<Wish>,
) -> Result<HttpResponse, Problem> {
    control::request(&app, &visitor, *id, form.wanted).await?;
    Ok(stay(&request, *id, ""))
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
    visitor: Visitor,
    request: HttpRequest,
    id: Path<RunId>,
    form: Form<PaceForm>,
) -> Result<HttpResponse, Problem> {
    let PaceForm { batch_size, sleep_seconds, max_rows_per_second, workers } = form.into_inner();
    control::set_pace(&app, &visitor, *id, Pace { batch_size, sleep_seconds, max_rows_per_second, workers }).await?;
    Ok(stay(&request, *id, r#"<p class="notice good small" role="status">It holds from the next batch.</p>"#))
}

fn stay(request: &HttpRequest, id: RunId, outcome: &'static str) -> HttpResponse {
    match client::is_htmx(request) {
        true => HttpResponse::Ok().content_type("text/html").body(outcome),
        false => reply::go_to(&format!("/runs/{id}")),
    }
}
