//! Finding a root, and restoring it.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Operation, runs};
use crate::accounts::Role;
use crate::plan::{Family, Whereabouts};
use crate::store::Run;
use crate::web::actions::find::{self, FamilyQuery, Restore, Search};
use crate::web::{App, Problem, Route, Visitor, client};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/find", Role::Viewer, search).documented(
            Operation::new::<Roots>("findRoot", "Where a root is now, and what moved it").query::<Search>(),
        ),
        Route::get("/api/v1/jobs/{job}/family", Role::Operator, family).documented(
            Operation::new::<Family>("getFamily", "The first rows of a root's family, shortened")
                .query::<FamilyQuery>(),
        ),
        Route::post("/api/v1/jobs/{job}/restores", Role::Operator, restore)
            .documented(Operation::new::<Run>("startRestore", "Queue a restore, by keys or by run").takes::<Restore>()),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Roots {
    roots: Vec<Whereabouts>,
}

async fn search(app: Data<App>, search: Query<Search>) -> Result<Json<Roots>, Problem> {
    Ok(Json(Roots { roots: find::roots(&app, &search).await? }))
}

async fn family(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    query: Query<FamilyQuery>,
) -> Result<Json<Family>, Problem> {
    find::family(&app, &visitor, &name, &query).await.map(Json)
}

async fn restore(
    app: Data<App>,
    visitor: Visitor,
    request: HttpRequest,
    name: Path<String>,
    asked: Json<Restore>,
) -> Result<HttpResponse, Problem> {
    let (config, key) = (app.config(), client::header(&request, "idempotency-key"));
    Ok(runs::created(asked.launch(&app, &visitor, &config, config.job(&name)?, key).await?))
}
