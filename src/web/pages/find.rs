//! The search box. Its answers take both servers, so they arrive after the page.

use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::plan::{Family, Whereabouts};
use crate::store::BatchState;
use crate::web::actions::find::{self, FamilyQuery, Search};
use crate::web::{App, Frame, Problem, Route, Visitor, filters};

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
    frame: Frame,
    search: Search,
    jobs: Vec<String>,
}

async fn show(frame: Frame, search: Query<Search>) -> FindPage {
    FindPage { jobs: frame.config.jobs.keys().cloned().collect(), frame, search: search.into_inner() }
}

#[derive(Template, WebTemplate)]
#[template(path = "find/_roots.html")]
struct Roots {
    frame: Frame,
    found: Vec<Whereabouts>,
    /// The jobs that know nothing of the key.
    others: Vec<Whereabouts>,
}

async fn roots(app: Data<App>, frame: Frame, search: Query<Search>) -> Result<Roots, Problem> {
    let is_known = |root: &Whereabouts| root.in_source || root.in_archive || !root.moves.is_empty();
    let (mut found, others): (Vec<_>, _) = find::roots(&app, &search).await?.into_iter().partition(is_known);
    // Most numbers are a key of every table. The one that has moved is the one that is looked for.
    found.sort_by_key(|root| root.moves.is_empty());
    Ok(Roots { frame, found, others })
}

#[derive(Template, WebTemplate)]
#[template(path = "find/_family.html")]
struct FamilyPart {
    family: Family,
    query: FamilyQuery,
}

async fn family(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    query: Query<FamilyQuery>,
) -> Result<FamilyPart, Problem> {
    Ok(FamilyPart { family: find::family(&app, &visitor, &name, &query).await?, query: query.into_inner() })
}
