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
use crate::web::diagram::{Diagram, Marks};
use crate::web::input::Paging;
use crate::web::{App, Frame, Problem, Route, Visitor, filters, links, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/validation", Role::Viewer, show),
        Route::post("/jobs/{job}/validation", Role::Operator, run),
    ]
}

#[derive(Deserialize)]
struct Choice {
    /// The latest, unless given.
    report: Option<i64>,
}

#[derive(Template, WebTemplate)]
#[template(path = "job/validation.html")]
struct ValidationPage {
    frame: Frame,
    job: Job,
    shown: Option<Validated>,
    /// If any table fails.
    diagram: Option<Diagram>,
    history: Page<Validation>,
}

async fn show(
    app: Data<App>,
    frame: Frame,
    name: Path<String>,
    choice: Query<Choice>,
    paging: Query<Paging>,
) -> Result<ValidationPage, Problem> {
    let job = frame.config.job(&name)?.clone();
    let shown = match choice.report {
        Some(id) => Some(Validated::read(&app, id).await?),
        None => Validated::latest(&app, &job).await?,
    };
    if shown.as_ref().is_some_and(|shown| shown.summary.job != job.name) {
        return Err(Problem::not_found(format!("that report is not one of {}", job.name)));
    }
    let graph = Graph::new(&job);
    let failures = shown.as_ref().map(|shown| validate::failures_by_table(&shown.report)).unwrap_or_default();
    let marks_any = failures.keys().any(|table| graph.find(table).is_some());
    let diagram = marks_any.then(|| Diagram::new(&graph, &Marks { failures, ..Marks::default() }));
    Ok(ValidationPage { history: app.store.validations(&job.name, paging.slice()).await?, frame, job, shown, diagram })
}

#[derive(Deserialize)]
struct Wish {
    mode: Mode,
}

async fn run(app: Data<App>, visitor: Visitor, name: Path<String>, form: Form<Wish>) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    validate::validate(&app, &visitor, &config, job, form.mode).await?;
    Ok(reply::go_to(&format!("{}/validation", links::job(&job.name))))
}
