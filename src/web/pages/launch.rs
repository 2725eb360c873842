//! The page that says what a run will do, and starts it.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, random_secret};
use crate::config::{Config, Job, Mode};
use crate::store::plans::Plan;
use crate::store::{Run, RunOptions};
use crate::web::actions::launch::{Launch, launch};
use crate::web::queries::ModeQuery;
use crate::web::{App, Frame, Problem, Route, Visitor, filters, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/launch", Role::Operator, show),
        Route::post("/jobs/{job}/launch", Role::Operator, start),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "launch/page.html")]
struct LaunchPage {
    frame: Frame,
    job: Job,
    mode: Mode,
    /// The run that has the job now.
    busy: Option<Run>,
    /// How many approvals the review rule asks for.
    approvals: u32,
    /// The job's plans in this mode that have not run.
    plans: Vec<Plan>,
    /// Makes one run of a form that is sent twice.
    key: String,
}

async fn show(
    app: Data<App>,
    frame: Frame,
    name: Path<String>,
    query: Query<ModeQuery>,
) -> Result<LaunchPage, Problem> {
    let job = frame.config.job(&name)?.clone();
    let mode = query.mode()?;
    let approvals = app.store.plan_demand(&frame.config, &job, mode).await?.approvals;
    let mut plans = crate::plan::pending(&app.store, &frame.config).await?;
    plans.retain(|plan| plan.job == job.name && plan.mode == mode);
    Ok(LaunchPage {
        approvals,
        plans,
        busy: app.store.busy_run(&job.name).await?,
        frame,
        job,
        mode,
        key: random_secret(),
    })
}

/// What every form that starts a run sends.
#[derive(Deserialize)]
pub struct Confirmed {
    pub key: String,
    /// Of the job, its source and its archive as the page showed them.
    fingerprint: String,
    #[serde(default)]
    confirmation: String,
    #[serde(default)]
    pub force_triggers: bool,
    /// For a restore.
    #[serde(default)]
    pub accept_changed: bool,
}

impl Confirmed {
    pub fn check(&self, config: &Config, job: &Job, mode: Mode) -> Result<(), Problem> {
        if self.fingerprint != config.fingerprint(job) {
            return Err(Problem::conflict(
                "the job, its source, its archive or its verification was edited after this page was opened: reload it, and look again",
            ));
        }
        if mode.deletes() { input::confirm(&self.confirmation, &job.name) } else { Ok(()) }
    }
}

async fn start(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    query: Query<ModeQuery>,
    form: Form<Confirmed>,
) -> Result<HttpResponse, Problem> {
    let config = app.config();
    let job = config.job(&name)?;
    let mode = query.mode()?;
    form.check(&config, job, mode)?;
    let options = RunOptions { force_triggers: form.force_triggers, ..RunOptions::default() };
    let wish = Launch { mode, options, plan_id: None, key: Some(&form.key) };
    let launched = launch(&app, &visitor, &config, job, wish).await?;
    Ok(reply::go_to(&format!("/runs/{}", launched.run.id)))
}
