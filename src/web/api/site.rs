//! What belongs to no job or run.

use actix_web::web::{Data, Json, Query};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Operation, listing, openapi};
use crate::accounts::{Role, User};
use crate::store::audit_log::AuditEntry;
use crate::web::input::Paging;
use crate::web::queries::AuditQuery;
use crate::web::{App, Problem, Route, Visitor};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/openapi.json", Role::Viewer, async || Json(openapi::document()))
            .documented(Operation::new::<Value>("getOpenApi", "This document")),
        Route::get("/api/v1/me", Role::Viewer, async |visitor: Visitor| Json(visitor.user))
            .documented(Operation::new::<User>("getMe", "Whom the token stands for")),
        Route::get("/api/v1/users", Role::Admin, users).documented(Operation::new::<Users>("listUsers", "Every user")),
        Route::get("/api/v1/audit-log", Role::Viewer, audit_log).documented(
            Operation::new::<AuditLog>("listAuditLog", "Who did what").query::<AuditQuery>().query::<Paging>(),
        ),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Users {
    users: Vec<User>,
}

async fn users(app: Data<App>) -> Result<Json<Users>, Problem> {
    Ok(Json(Users { users: app.store.users().await? }))
}

listing!(AuditLog, entries: AuditEntry);

async fn audit_log(app: Data<App>, query: Query<AuditQuery>, paging: Query<Paging>) -> Result<Json<AuditLog>, Problem> {
    Ok(AuditLog::of(query.read(&app.store, paging.slice()).await?))
}
