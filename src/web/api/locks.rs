use actix_web::web::{Data, Json, Path};
use schemars::JsonSchema;
use serde::Serialize;

use crate::accounts::Role;
use crate::locks::LockHolder;
use crate::store::{Run, RunId};
use crate::web::actions::unlock;
use crate::web::openapi_operation::Operation;
use crate::web::{App, Authentication, Problem, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/locks", Role::Viewer, list)
            .documented(Operation::new::<Locks>("listLocks", "List the locked jobs, and who holds each lock")),
        Route::post("/api/v1/runs/{id}/unlock", Role::Admin, clear)
            .documented(Operation::new::<Run>("unlockRun", "End a run that has hung or died, and release its locks")),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Locks {
    locks: Vec<LockHolder>,
}

async fn list(app: Data<App>) -> Result<Json<Locks>, Problem> {
    Ok(Json(Locks { locks: unlock::holders(&app).await? }))
}

async fn clear(app: Data<App>, auth: Authentication, id: Path<RunId>) -> Result<Json<Run>, Problem> {
    unlock::clear(&app, &auth, &app.run(*id).await?.job, &format!("run {id}")).await?;
    app.run(*id).await.map(Json)
}
