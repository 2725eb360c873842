//! The page that says what a run will do, and starts it.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, random_secret};
use crate::config::{Config, Job, Mode};
use crate::plan;
use crate::store::plans::Plan;
use crate::store::{Run, RunOptions};
use crate::web::actions::launch::{Launch, launch};
use crate::web::queries::ModeQuery;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/launch", Role::Operator, show),
        Route::post("/jobs/{job}/launch", Role::Operator, start),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "launch/page.html")]
struct LaunchPage {
    context: PageContext,
    job: Job,
    mode: Mode,
    /// The job's active or queued run, if it has one.
    busy: Option<Run>,
    /// How many approvals the review rule requires.
    approvals: u32,
    /// The job's plans in this mode that have not run.
    plans: Vec<Plan>,
    /// An idempotency key, so that submitting the form twice starts one run.
    key: String,
}

async fn show(
    app: Data<App>,
    context: PageContext,
    name: Path<String>,
    query: Query<ModeQuery>,
) -> Result<LaunchPage, Problem> {
    let job = context.config.job(&name)?.clone();
    let mode = query.mode()?;
    let approvals = plan::plan_requirement(&app.store, &context.config, &job, mode).await?.approvals;
    let mut plans = plan::pending(&app.store, &context.config).await?;
    plans.retain(|plan| plan.job == job.name && plan.mode == mode);
    Ok(LaunchPage {
        approvals,
        plans,
        busy: app.store.runs().active_or_queued(&job.name).await?,
        context,
        job,
        mode,
        key: random_secret(),
    })
}

/// The fields of the forms that start a run or a restore.
#[derive(Deserialize)]
pub struct LaunchForm {
    pub key: String,
    /// A hash of the job, its source and its archive as the page showed them.
    fingerprint: String,
    #[serde(default)]
    confirmation: String,
    #[serde(default)]
    pub force_triggers: bool,
    /// Only a restore uses this.
    #[serde(default)]
    pub accept_changed: bool,
}

impl LaunchForm {
    pub fn check(&self, config: &Config, job: &Job, mode: Mode) -> Result<(), Problem> {
        if self.fingerprint != config.fingerprint(job) {
            return Err(Problem::conflict(
                "the job, its source, its archive or its verification was edited after this page was opened. \
                 Reload the page, and check the details again",
            ));
        }
        if mode.deletes() { input::confirm(&self.confirmation, &job.name) } else { Ok(()) }
    }
}

async fn start(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    query: Query<ModeQuery>,
    form: Form<LaunchForm>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    let mode = query.mode()?;
    form.check(&config, job, mode)?;
    let options = RunOptions { force_triggers: form.force_triggers, ..RunOptions::default() };
    let new_run = Launch { mode, options, plan_id: None, key: Some(&form.key) };
    let launched = launch(&app, &auth, &config, job, new_run).await?;
    Ok(reply::redirect(&format!("/runs/{}", launched.run.id)))
}
