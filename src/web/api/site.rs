//! The endpoints that are not about a job or a run.

use actix_web::web::{Data, Json, Query};
use schemars::JsonSchema;
use serde::Serialize;

use super::listing::listing;
use crate::accounts::{Role, User};
use crate::store::audit_log::AuditEntry;
use crate::web::input::Paging;
use crate::web::openapi_operation::Operation;
use crate::web::queries::AuditQuery;
use crate::web::{App, Authentication, Problem, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/me", Role::Viewer, async |auth: Authentication| Json(auth.user))
            .documented(Operation::new::<User>("getMe", "Get the user that the token belongs to")),
        Route::get("/api/v1/users", Role::Admin, users).documented(Operation::new::<Users>("listUsers", "List users")),
        Route::get("/api/v1/audit-log", Role::Viewer, audit_log).documented(
            Operation::new::<AuditLog>("listAuditLog", "List audit log entries")
                .query::<AuditQuery>()
                .query::<Paging>(),
        ),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Users {
    users: Vec<User>,
}

async fn users(app: Data<App>) -> Result<Json<Users>, Problem> {
    Ok(Json(Users { users: app.store.users().list().await? }))
}

listing!(AuditLog, entries: AuditEntry);

async fn audit_log(app: Data<App>, query: Query<AuditQuery>, paging: Query<Paging>) -> Result<Json<AuditLog>, Problem> {
    Ok(AuditLog::of(query.read(&app.store, paging.slice()).await?))
}
