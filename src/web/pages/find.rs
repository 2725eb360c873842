//! The search page. A search queries both servers, so its results load after the page.

use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::find::{RelatedRows, RowLocation};
use crate::store::BatchState;
use crate::web::actions::find::{self, FamilyQuery, Search};
use crate::web::{App, Authentication, PageContext, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/find", Role::Viewer, show),
        Route::get("/find/roots", Role::Viewer, roots),
        Route::get("/jobs/{job}/family", Role::Operator, family),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "find/page.html")]
struct FindPage {
    context: PageContext,
    search: Search,
    jobs: Vec<String>,
}

async fn show(context: PageContext, search: Query<Search>) -> FindPage {
    FindPage { jobs: context.config.jobs.keys().cloned().collect(), context, search: search.into_inner() }
}

#[derive(Template, WebTemplate)]
#[template(path = "find/_results.html")]
struct SearchResults {
    context: PageContext,
    found: Vec<RowLocation>,
    /// The jobs in which the key was not found.
    others: Vec<RowLocation>,
}

async fn roots(app: Data<App>, context: PageContext, search: Query<Search>) -> Result<SearchResults, Problem> {
    let is_known = |root: &RowLocation| root.in_source || root.in_archive || !root.moves.is_empty();
    let (mut found, others): (Vec<_>, _) = find::roots(&app, &search).await?.into_iter().partition(is_known);
    // Most numbers are a key in every table. The user most likely wants a row that has been moved, so those come first.
    found.sort_by_key(|root| root.moves.is_empty());
    Ok(SearchResults { context, found, others })
}

#[derive(Template, WebTemplate)]
#[template(path = "find/_family.html")]
struct FamilyPart {
    family: RelatedRows,
    query: FamilyQuery,
}

async fn family(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    query: Query<FamilyQuery>,
) -> Result<FamilyPart, Problem> {
    Ok(FamilyPart { family: find::family(&app, &auth, &name, &query).await?, query: query.into_inner() })
}
