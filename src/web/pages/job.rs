//! A job's page: which rows it moves, between which servers, and its recent runs.

use actix_web::web::{Data, Path};
use actix_web::{Either, HttpResponse};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::{Job, Setting, SettingOrigin};
use crate::graph::Graph;
use crate::store::runs::{RunFilter, ScheduleTrigger};
use crate::store::{PageRequest, Run, RunId};
use crate::web::actions::validate::{Validated, failures_by_table};
use crate::web::diagram::{Annotations, Diagram};
use crate::web::{App, PageContext, Problem, Route, filters, links, reply};

const RECENT_RUNS: usize = 8;

pub fn routes() -> Vec<Route> {
    vec![Route::get("/jobs/{job}", Role::Viewer, show), Route::get("/jobs/{job}/yaml", Role::Viewer, yaml)]
}

#[derive(Template, WebTemplate)]
#[template(path = "job/page.html")]
struct JobPage {
    context: PageContext,
    job: Job,
    diagram: Diagram,
    /// The run whose counts are on the diagram.
    counted_by: Option<RunId>,
    validated: Option<Validated>,
    runs: Vec<Run>,
    last_firing: Option<ScheduleTrigger>,
}

async fn show(
    app: Data<App>,
    context: PageContext,
    name: Path<String>,
) -> Result<Either<JobPage, HttpResponse>, Problem> {
    if context.config.job(&name).is_err() && app.store.jobs().id(&name).await?.is_some() {
        let runs = format!("/runs?job={}", links::encoded(&name));
        return Ok(Either::Right(reply::redirect_with_notice(
            &runs,
            "That job is no longer in the config. Its past runs are listed below.",
        )));
    }
    let job = context.config.job(&name)?.clone();
    let filter = RunFilter { job: Some(&job.name), ..RunFilter::default() };
    let runs = app.store.runs().list(filter, PageRequest::newest(RECENT_RUNS)).await?.items;

    let counted = runs.iter().find(|run| run.progress.rows > 0);
    let tables = counted.iter().flat_map(|run| &run.progress.tables);
    let rows = tables.map(|table| (table.table.clone(), table.deleted.max(table.copied + table.found))).collect();
    let validated = Validated::latest(&app, &job).await?;
    let current = validated.as_ref().filter(|validated| validated.summary.outdated(&context.config, &job).is_none());
    let failures = current.map(|validated| failures_by_table(&validated.report)).unwrap_or_default();
    let diagram = Diagram::new(&Graph::new(&job), &Annotations { rows, failures, mode: None });
    let last_firing = app.store.schedules().last_trigger(&job.name).await?;
    let counted_by = counted.map(|run| run.id);
    Ok(Either::Left(JobPage { context, job, diagram, last_firing, counted_by, validated, runs }))
}

fn is_explicit(setting: &Setting) -> bool {
    setting.origin != SettingOrigin::Default
}

#[derive(Template, WebTemplate)]
#[template(path = "job/yaml.html")]
struct YamlPage {
    context: PageContext,
    job: Job,
}

async fn yaml(context: PageContext, name: Path<String>) -> Result<YamlPage, Problem> {
    Ok(YamlPage { job: context.config.job(&name)?.clone(), context })
}
