use actix_web::web::{Data, Json, Path, Query};
use schemars::JsonSchema;
use serde::Serialize;

use crate::accounts::Role;
use crate::config::{Job, Setting};
use crate::graph::Graph;
use crate::store::Run;
use crate::web::actions::preview::{DryRun, dry_run};
use crate::web::openapi_operation::Operation;
use crate::web::queries::ModeQuery;
use crate::web::{App, Problem, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/api/v1/jobs", Role::Viewer, list)
            .documented(Operation::new::<Jobs>("listJobs", "List the jobs in the current config")),
        Route::get("/api/v1/jobs/{job}", Role::Viewer, show)
            .documented(Operation::new::<JobResponse>("getJob", "Get a job")),
        Route::get("/api/v1/jobs/{job}/preview", Role::Operator, preview).documented(
            Operation::new::<DryRun>("previewJob", "Check a job, and count the rows that a run would move")
                .query::<ModeQuery>(),
        ),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Job")]
struct JobResponse {
    name: String,
    root_table: String,
    primary_key: Vec<String>,
    #[serde(rename = "where")]
    filter: String,
    /// The tables that the job moves rows from, in copy order.
    tables: Vec<String>,
    /// A hash that changes when the job's table, filter or relations change.
    fingerprint: String,
    settings: Vec<Setting>,
    yaml: String,
    latest_run: Option<Run>,
}

impl JobResponse {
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
    jobs: Vec<JobResponse>,
}

async fn list(app: Data<App>) -> Result<Json<Jobs>, Problem> {
    let mut latest = app.store.runs().latest_of_each_job().await?;
    let jobs = app.config().jobs.values().map(|job| JobResponse::new(job, latest.remove(&job.name))).collect();
    Ok(Json(Jobs { jobs }))
}

async fn show(app: Data<App>, name: Path<String>) -> Result<Json<JobResponse>, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    Ok(Json(JobResponse::new(job, app.store.runs().latest(&job.name).await?)))
}

async fn preview(app: Data<App>, name: Path<String>, query: Query<ModeQuery>) -> Result<Json<DryRun>, Problem> {
    let config = app.config();
    dry_run(&app, &config, config.job(&name)?, &query.request()?).await.map(Json)
}
