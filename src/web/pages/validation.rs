//! A job's validation report, with its history.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::Role;
use crate::config::{Job, Mode};
use crate::graph::Graph;
use crate::store::Page;
use crate::store::validations::Validation;
use crate::web::actions::validate::{self, Validated};
use crate::web::diagram::{Annotations, Diagram};
use crate::web::input::Paging;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, links, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/validation", Role::Viewer, show),
        Route::post("/jobs/{job}/validation", Role::Operator, run),
    ]
}

#[derive(Deserialize)]
struct ReportQuery {
    /// The id of the report to show. The default is the latest.
    report: Option<i64>,
}

#[derive(Template, WebTemplate)]
#[template(path = "job/validation.html")]
struct ValidationPage {
    context: PageContext,
    job: Job,
    shown: Option<Validated>,
    /// `None` unless a table has an error.
    diagram: Option<Diagram>,
    history: Page<Validation>,
}

async fn show(
    app: Data<App>,
    context: PageContext,
    name: Path<String>,
    query: Query<ReportQuery>,
    paging: Query<Paging>,
) -> Result<ValidationPage, Problem> {
    let job = context.config.job(&name)?.clone();
    let shown = match query.report {
        Some(id) => Some(Validated::read(&app, id).await?),
        None => Validated::latest(&app, &job).await?,
    };
    if shown.as_ref().is_some_and(|shown| shown.summary.job != job.name) {
        return Err(Problem::not_found(format!("that validation report does not belong to job {}", job.name)));
    }
    let graph = Graph::new(&job);
    let failures = shown.as_ref().map(|shown| validate::failures_by_table(&shown.report)).unwrap_or_default();
    let has_failing_table = failures.keys().any(|table| graph.find(table).is_some());
    let diagram = has_failing_table.then(|| Diagram::new(&graph, &Annotations { failures, ..Annotations::default() }));
    Ok(ValidationPage {
        history: app.store.validations().list(&job.name, paging.slice()).await?,
        context,
        job,
        shown,
        diagram,
    })
}

#[derive(Deserialize)]
struct ValidateForm {
    mode: Mode,
}

async fn run(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    form: Form<ValidateForm>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    validate::validate(&app, &auth, &config, job, form.mode).await?;
    Ok(reply::redirect(&format!("{}/validation", links::job(&job.name))))
}
