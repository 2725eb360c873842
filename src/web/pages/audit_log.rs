use actix_web::web::{Data, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::store::Page;
use crate::store::audit_log::AuditEntry;
use crate::web::input::Paging;
use crate::web::queries::AuditQuery;
use crate::web::{App, PageContext, Problem, Route, filters, links};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/audit-log", Role::Viewer, list)]
}

#[derive(Template, WebTemplate)]
#[template(path = "audit_log.html")]
struct AuditLogPage {
    context: PageContext,
    query: AuditQuery,
    actions: Vec<String>,
    page: Page<AuditEntry>,
}

async fn list(
    app: Data<App>,
    context: PageContext,
    query: Query<AuditQuery>,
    paging: Query<Paging>,
) -> Result<AuditLogPage, Problem> {
    let page = query.read(&app.store, paging.slice()).await?;
    Ok(AuditLogPage { context, query: query.into_inner(), actions: app.store.audit_log().actions().await?, page })
}

fn subject_url(entry: &AuditEntry) -> Option<String> {
    match entry.subject.split_once(' ')? {
        ("job", name) => Some(links::job(name)),
        (kind @ ("run" | "plan"), id) => Some(format!("/{kind}s/{}", links::encoded(id))),
        _ => None,
    }
}
