use actix_web::web::{Data, Json, Path};
use schemars::JsonSchema;
use serde::Serialize;

use super::Operation;
use crate::accounts::Role;
use crate::store::locks::Holder;
use crate::store::{Run, RunId};
use crate::web::actions::unlock;
use crate::web::{App, Problem, Route, Visitor};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/locks", Role::Viewer, list)
            .documented(Operation::new::<Locks>("listLocks", "Who holds each job that is locked")),
        Route::post("/api/v1/runs/{id}/unlock", Role::Admin, clear)
            .documented(Operation::new::<Run>("unlockRun", "End a run that is hung or dead, and free its locks")),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Locks {
    locks: Vec<Holder>,
}

async fn list(app: Data<App>) -> Result<Json<Locks>, Problem> {
    Ok(Json(Locks { locks: unlock::holders(&app).await? }))
}

async fn clear(app: Data<App>, visitor: Visitor, id: Path<RunId>) -> Result<Json<Run>, Problem> {
    unlock::clear(&app, &visitor, &app.run(*id).await?.job, &format!("run {id}")).await?;
    app.run(*id).await.map(Json)
}
