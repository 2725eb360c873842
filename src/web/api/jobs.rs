use actix_web::web::{Data, Json, Path, Query};
use schemars::JsonSchema;
use serde::Serialize;

use super::Operation;
use crate::accounts::Role;
use crate::config::{Job, Setting};
use crate::graph::Graph;
use crate::store::Run;
use crate::web::actions::preview::{DryRun, dry_run};
use crate::web::queries::ModeQuery;
use crate::web::{App, Problem, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/jobs", Role::Viewer, list)
            .documented(Operation::new::<Jobs>("listJobs", "The jobs of the config in force")),
        Route::get("/api/v1/jobs/{job}", Role::Viewer, show).documented(Operation::new::<Described>("getJob", "A job")),
        Route::get("/api/v1/jobs/{job}/preview", Role::Operator, preview).documented(
            Operation::new::<DryRun>("previewJob", "Check a job, and count what a run would take").query::<ModeQuery>(),
        ),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Job")]
struct Described {
    name: String,
    root_table: String,
    primary_key: Vec<String>,
    #[serde(rename = "where")]
    filter: String,
    /// In copy order.
    tables: Vec<String>,
    /// Changes when the root, the filter or a relation does.
    fingerprint: String,
    settings: Vec<Setting>,
    yaml: String,
    latest_run: Option<Run>,
}

impl Described {
    fn new(job: &Job, latest_run: Option<Run>) -> Self {
        let graph = Graph::new(job);
        Self {
            name: job.name.clone(),
            root_table: job.root_table.clone(),
            primary_key: job.primary_key.clone(),
            filter: job.filter.to_string(),
            tables: graph.moving_names().map(str::to_owned).collect(),
            fingerprint: job.fingerprint(),
            settings: job.settings.clone(),
            yaml: job.yaml.clone(),
            latest_run,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Jobs {
    jobs: Vec<Described>,
}

async fn list(app: Data<App>) -> Result<Json<Jobs>, Problem> {
    let mut latest = app.store.latest_runs().await?;
    let jobs = app.config().jobs.values().map(|job| Described::new(job, latest.remove(&job.name))).collect();
    Ok(Json(Jobs { jobs }))
}

async fn show(app: Data<App>, name: Path<String>) -> Result<Json<Described>, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    Ok(Json(Described::new(job, app.store.latest_run(&job.name).await?)))
}

async fn preview(app: Data<App>, name: Path<String>, query: Query<ModeQuery>) -> Result<Json<DryRun>, Problem> {
    let config = app.config();
    dry_run(&app, &config, config.job(&name)?, &query.request()?).await.map(Json)
}
