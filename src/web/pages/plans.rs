//! The Plans page: the user's review queue, all plans, and the review rules.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantArray;

use crate::accounts::Role;
use crate::config::Mode;
use crate::plan;
use crate::plan::Rule;
use crate::store::plans::{Plan, PlanState};
use crate::store::{Page, Run};
use crate::web::actions::plans::{self, NewPlan};
use crate::web::input::Paging;
use crate::web::queries::PlanQuery;
use crate::web::run_status::Status;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/plans", Role::Viewer, list),
        Route::post("/jobs/{job}/plans", Role::Operator, propose),
        Route::post("/review-rules/{id}/lift", Role::Admin, lift),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/list.html")]
struct PlansPage {
    context: PageContext,
    query: PlanQuery,
    jobs: Vec<String>,
    /// `None` if the user is not a reviewer.
    queue: Option<Vec<Plan>>,
    page: Page<Plan>,
    rules: Vec<Rule>,
    active_runs: Vec<Run>,
}

impl PlansPage {
    fn status_of(&self, plan: &Plan) -> Status {
        plan.status_given(&self.active_runs)
    }
}

async fn list(
    app: Data<App>,
    context: PageContext,
    query: Query<PlanQuery>,
    paging: Query<Paging>,
) -> Result<PlansPage, Problem> {
    let mut pending = plan::pending(&app.store, &context.config).await?;
    pending.retain(|plan| plan.awaits(&context.auth.user.name));
    Ok(PlansPage {
        queue: context.auth.has_role(Role::Reviewer).then_some(pending),
        page: query.read(&app, paging.slice()).await?,
        rules: plan::recorded_rules(&app.store, &context.config).await?,
        jobs: context.config.jobs.keys().chain(&query.job).unique().cloned().collect(),
        active_runs: app.store.runs().unended().await?.into_iter().filter(|run| !run.is_stale()).collect(),
        query: query.into_inner(),
        context,
    })
}

#[derive(Deserialize)]
struct ProposalForm {
    mode: Mode,
    key: String,
    #[serde(default)]
    force_triggers: bool,
}

async fn propose(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    form: Form<ProposalForm>,
) -> Result<HttpResponse, Problem> {
    let new_plan = NewPlan { mode: form.mode, force_triggers: form.force_triggers };
    let plan = plans::propose(&app, &auth, &name, new_plan, Some(&form.key)).await?;
    Ok(reply::redirect(&format!("/plans/{}", plan.id)))
}

#[derive(Deserialize)]
struct LiftForm {
    confirmation: String,
}

async fn lift(
    app: Data<App>,
    auth: Authentication,
    id: Path<i64>,
    form: Form<LiftForm>,
) -> Result<HttpResponse, Problem> {
    let rule = plans::rule(&app, *id).await?;
    input::confirm(&form.confirmation, &rule.root_table)?;
    plans::lift(&app, &auth, &rule).await?;
    Ok(reply::redirect_with_notice("/plans", &format!("Lifted the rule on {}.", rule.root_table)))
}
