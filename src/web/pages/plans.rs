//! What awaits the visitor's review, every plan, and the rules that ask for plans.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantArray;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::Page;
use crate::store::plans::{Plan, PlanState, Rule};
use crate::web::actions::plans;
use crate::web::input::Paging;
use crate::web::queries::PlanQuery;
use crate::web::{App, Frame, Problem, Route, Visitor, filters, input, reply};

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
    frame: Frame,
    query: PlanQuery,
    jobs: Vec<String>,
    /// `None` for a visitor who is no reviewer.
    queue: Option<Vec<Plan>>,
    page: Page<Plan>,
    rules: Vec<Rule>,
}

async fn list(
    app: Data<App>,
    frame: Frame,
    query: Query<PlanQuery>,
    paging: Query<Paging>,
) -> Result<PlansPage, Problem> {
    let mut pending = crate::plan::pending(&app.store, &frame.config).await?;
    pending.retain(|plan| plan.awaits(&frame.visitor.user.name));
    Ok(PlansPage {
        queue: frame.visitor.is(Role::Reviewer).then_some(pending),
        page: query.read(&app, paging.slice()).await?,
        rules: app.store.rules(&frame.config).await?,
        jobs: frame.config.jobs.keys().chain(&query.job).unique().cloned().collect(),
        query: query.into_inner(),
        frame,
    })
}

#[derive(Deserialize)]
struct Wish {
    mode: Mode,
    key: String,
    #[serde(default)]
    force_triggers: bool,
}

async fn propose(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    form: Form<Wish>,
) -> Result<HttpResponse, Problem> {
    let (config, wish) = (app.config(), (form.mode, form.force_triggers));
    let plan = plans::propose(&app, &visitor, (&config, config.job(&name)?), wish, Some(&form.key)).await?;
    Ok(reply::go_to(&format!("/plans/{}", plan.id)))
}

#[derive(Deserialize)]
struct Lift {
    confirmation: String,
}

async fn lift(app: Data<App>, visitor: Visitor, id: Path<i64>, form: Form<Lift>) -> Result<HttpResponse, Problem> {
    let rule = plans::rule(&app, *id).await?;
    input::confirm(&form.confirmation, &rule.root_table)?;
    plans::lift(&app, &visitor, &rule).await?;
    Ok(reply::go_to_saying("/plans", &format!("Lifted the rule on {}.", rule.root_table)))
}
