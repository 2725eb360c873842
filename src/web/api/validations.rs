use actix_web::http::StatusCode;
use actix_web::web::{Data, Json, Path, Query};
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::listing;
use crate::accounts::Role;
use crate::config::Mode;
use crate::store::validations::Validation;
use crate::web::actions::validate::{Validated, validate};
use crate::web::input::Paging;
use crate::web::openapi_operation::Operation;
use crate::web::{App, Authentication, Problem, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::post("/api/v1/jobs/{job}/validations", Role::Operator, run).documented(
            Operation::new::<Validated>("validateJob", "Check a job against both servers").body::<NewValidation>(),
        ),
        Route::get("/api/v1/jobs/{job}/validations", Role::Viewer, list)
            .documented(Operation::new::<Validations>("listValidations", "List a job's validations").query::<Paging>()),
        Route::get("/api/v1/validations/{id}", Role::Viewer, show)
            .documented(Operation::new::<Validated>("getValidation", "Get a validation with its findings")),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewValidation {
    mode: Mode,
}

async fn run(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    body: Json<NewValidation>,
) -> Result<(Json<Validated>, StatusCode), Problem> {
    let config = app.config();
    Ok((Json(validate(&app, &auth, &config, config.job(&name)?, body.mode).await?), StatusCode::CREATED))
}

listing!(Validations, validations: Validation);

async fn list(app: Data<App>, name: Path<String>, paging: Query<Paging>) -> Result<Json<Validations>, Problem> {
    Ok(Validations::of(app.store.validations().list(&app.config().job(&name)?.name, paging.slice()).await?))
}

async fn show(app: Data<App>, id: Path<i64>) -> Result<Json<Validated>, Problem> {
    Validated::read(&app, *id).await.map(Json)
}
