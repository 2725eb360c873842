//! One job: which rows it takes, from where and to where, and how that has gone.

use actix_web::web::{Data, Path};
use actix_web::{Either, HttpResponse};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::{Job, Setting, SettingOrigin};
use crate::graph::Graph;
use crate::store::run_history::RunFilter;
use crate::store::schedules::Firing;
use crate::store::{Run, RunId, Slice};
use crate::web::actions::validate::{Validated, failures_by_table};
use crate::web::diagram::{Diagram, Marks};
use crate::web::{App, Frame, Problem, Route, filters, links, reply};

const RECENT_RUNS: usize = 8;

pub fn routes() -> Vec<Route> {
    vec![Route::get("/jobs/{job}", Role::Viewer, show), Route::get("/jobs/{job}/yaml", Role::Viewer, yaml)]
}

#[derive(Template, WebTemplate)]
#[template(path = "job/page.html")]
struct JobPage {
    frame: Frame,
    job: Job,
    diagram: Diagram,
    /// The run whose counts are on the diagram.
    counted_by: Option<RunId>,
    validated: Option<Validated>,
    runs: Vec<Run>,
    last_firing: Option<Firing>,
}

async fn show(app: Data<App>, frame: Frame, name: Path<String>) -> Result<Either<JobPage, HttpResponse>, Problem> {
    if frame.config.job(&name).is_err() && app.store.job_id(&name).await?.is_some() {
        let runs = format!("/runs?job={}", links::encoded(&name));
        return Ok(Either::Right(reply::go_to_saying(
            &runs,
            "That job is no longer in the config. These were its runs.",
        )));
    }
    let job = frame.config.job(&name)?.clone();
    let filter = RunFilter { job: Some(&job.name), ..RunFilter::default() };
    let runs = app.store.runs(filter, Slice::newest(RECENT_RUNS)).await?.items;

    let counted = runs.iter().find(|run| run.progress.rows > 0);
    let tables = counted.iter().flat_map(|run| &run.progress.tables);
    let rows = tables.map(|table| (table.table.clone(), table.deleted.max(table.copied + table.found))).collect();
    let validated = Validated::latest(&app, &job).await?;
    let current = validated.as_ref().filter(|validated| validated.summary.outdated(&frame.config, &job).is_none());
    let failures = current.map(|validated| failures_by_table(&validated.report)).unwrap_or_default();
    let diagram = Diagram::new(&Graph::new(&job), &Marks { rows, failures });
    let last_firing = app.store.last_firing(&job.name).await?;
    let counted_by = counted.map(|run| run.id);
    Ok(Either::Left(JobPage { frame, job, diagram, last_firing, counted_by, validated, runs }))
}

fn is_given(setting: &Setting) -> bool {
    setting.origin != SettingOrigin::Default
}

#[derive(Template, WebTemplate)]
#[template(path = "job/yaml.html")]
struct YamlPage {
    frame: Frame,
    job: Job,
}

async fn yaml(frame: Frame, name: Path<String>) -> Result<YamlPage, Problem> {
    Ok(YamlPage { job: frame.config.job(&name)?.clone(), frame })
}
