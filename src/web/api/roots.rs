//! The endpoints that find, read and restore rows by the root table's key.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::Serialize;

use super::runs;
use crate::accounts::Role;
use crate::find::{RelatedRows, RowLocation};
use crate::store::Run;
use crate::web::actions::find::{self, FamilyQuery, Restore, Search};
use crate::web::openapi_operation::Operation;
use crate::web::{App, Authentication, Problem, Route, client};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/find", Role::Viewer, search).documented(
            Operation::new::<Roots>("findRoot", "Find where a row is now, and which runs moved it").query::<Search>(),
        ),
        Route::get("/api/v1/jobs/{job}/family", Role::Operator, family).documented(
            Operation::new::<RelatedRows>(
                "getFamily",
                "Get a row and its first related rows, with long values shortened",
            )
            .query::<FamilyQuery>(),
        ),
        Route::post("/api/v1/jobs/{job}/restores", Role::Operator, restore)
            .documented(Operation::new::<Run>("startRestore", "Queue a restore, by keys or by run").body::<Restore>()),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Roots {
    roots: Vec<RowLocation>,
}

async fn search(app: Data<App>, search: Query<Search>) -> Result<Json<Roots>, Problem> {
    Ok(Json(Roots { roots: find::roots(&app, &search).await? }))
}

async fn family(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    query: Query<FamilyQuery>,
) -> Result<Json<RelatedRows>, Problem> {
    find::family(&app, &auth, &name, &query).await.map(Json)
}

async fn restore(
    app: Data<App>,
    auth: Authentication,
    request: HttpRequest,
    name: Path<String>,
    asked: Json<Restore>,
) -> Result<HttpResponse, Problem> {
    let (config, key) = (app.config(), client::header(&request, "idempotency-key"));
    Ok(runs::created(asked.launch(&app, &auth, &config, config.job(&name)?, key).await?))
}
