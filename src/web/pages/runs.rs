use actix_web::web::{Data, Query};
use askama::Template;
use askama_web::WebTemplate;
use itertools::Itertools;
use strum::VariantArray;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::{Page, Run, RunState};
use crate::web::input::Paging;
use crate::web::queries::RunQuery;
use crate::web::{App, PageContext, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/runs", Role::Viewer, list)]
}

#[derive(Template, WebTemplate)]
#[template(path = "run/list.html")]
struct RunsPage {
    context: PageContext,
    query: RunQuery,
    jobs: Vec<String>,
    page: Page<Run>,
}

async fn list(
    app: Data<App>,
    context: PageContext,
    query: Query<RunQuery>,
    paging: Query<Paging>,
) -> Result<RunsPage, Problem> {
    let page = query.read(&app.store, paging.slice()).await?;
    // A job that was removed from the config keeps its history.
    let jobs = context.config.jobs.keys().chain(&query.job).unique().cloned().collect();
    Ok(RunsPage { context, query: query.into_inner(), jobs, page })
}
