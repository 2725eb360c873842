use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, listing, runs};
use crate::accounts::Role;
use crate::config::Mode;
use crate::plan::{Dossier, Listing, Look, Record};
use crate::store::Run;
use crate::store::plans::{Plan, PlanId, RemarkKind, Rule};
use crate::web::actions::plans;
use crate::web::input::Paging;
use crate::web::queries::PlanQuery;
use crate::web::{App, Problem, Route, Visitor, client};

pub fn routes() -> Vec<Route> {
    use RemarkKind::*;
    let say = |path, role: Role, kind, id, summary| {
        let handler = move |app, visitor, plan, body| remark(app, visitor, plan, body, kind);
        Route::post(path, role, handler).documented(Operation::new::<Dossier>(id, summary).takes::<Words>())
    };
    vec![
        Route::post("/api/v1/jobs/{job}/plans", Role::Operator, propose).documented(
            Operation::new::<Dossier>("proposePlan", "Propose a plan, which an executor then builds")
                .takes::<NewPlan>(),
        ),
        Route::get("/api/v1/plans", Role::Viewer, list)
            .documented(Operation::new::<Plans>("listPlans", "Plans").query::<PlanQuery>().query::<Paging>()),
        Route::get("/api/v1/plans/{id}", Role::Viewer, show)
            .documented(Operation::new::<Dossier>("getPlan", "A plan, with its findings and its review")),
        Route::get("/api/v1/plans/{id}/roots", Role::Viewer, look_up)
            .documented(Operation::new::<Listing>("findPlanRoot", "Whether a plan lists a root").query::<Key>()),
        Route::get("/api/v1/plans/{id}/record", Role::Viewer, record).documented(Operation::new::<Record>(
            "getPlanRecord",
            "A plan with its runs, and reviewed against actual counts",
        )),
        say("/api/v1/plans/{id}/comments", Role::Viewer, Comment, "commentOnPlan", "Comment on a plan"),
        say(
            "/api/v1/plans/{id}/approve",
            Role::Reviewer,
            Approval,
            "approvePlan",
            "Approve another user's plan. The last approval of a schedule's plan starts its run",
        ),
        say("/api/v1/plans/{id}/reject", Role::Reviewer, Rejection, "rejectPlan", "Reject a plan, with a reason"),
        say("/api/v1/plans/{id}/withdraw", Role::Reviewer, Withdrawal, "withdrawApproval", "Take your approval back"),
        say(
            "/api/v1/plans/{id}/cancel",
            Role::Operator,
            Cancellation,
            "cancelPlan",
            "Cancel a plan, as its author or a reviewer",
        ),
        Route::post("/api/v1/plans/{id}/run", Role::Operator, run).documented(Operation::new::<Run>(
            "runPlan",
            "Queue an approved plan's run, or resume one that was cut short",
        )),
        Route::get("/api/v1/review-rules", Role::Viewer, rules)
            .documented(Operation::new::<Rules>("listReviewRules", "The review blocks that have been recorded")),
        Route::post("/api/v1/review-rules/{id}/lift", Role::Admin, lift).documented(Operation::new::<Lifted>(
            "liftReviewRule",
            "Lift a rule, down to what the config in force asks",
        )),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewPlan {
    /// `archive` or `purge`.
    mode: Mode,
    /// Its run may let DELETE triggers fire.
    #[serde(default)]
    force_triggers: bool,
}

async fn propose(
    app: Data<App>,
    visitor: Visitor,
    request: HttpRequest,
    name: Path<String>,
    body: Json<NewPlan>,
) -> Result<HttpResponse, Problem> {
    let (config, key) = (app.config(), client::header(&request, "idempotency-key"));
    let plan =
        plans::propose(&app, &visitor, (&config, config.job(&name)?), (body.mode, body.force_triggers), key).await?;
    let location = (header::LOCATION, format!("/api/v1/plans/{}", plan.id));
    Ok(HttpResponse::build(StatusCode::CREATED).insert_header(location).json(Dossier::read(&app.store, plan).await?))
}

listing!(Plans, plans: Plan);

async fn list(app: Data<App>, query: Query<PlanQuery>, paging: Query<Paging>) -> Result<Json<Plans>, Problem> {
    Ok(Plans::of(query.read(&app, paging.slice()).await?))
}

async fn show(app: Data<App>, id: Path<PlanId>) -> Result<Json<Dossier>, Problem> {
    plans::dossier(&app, *id).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
struct Key {
    key: String,
}

async fn look_up(app: Data<App>, id: Path<PlanId>, query: Query<Key>) -> Result<Json<Listing>, Problem> {
    let dossier = Dossier::read(&app.store, plans::current(&app, *id, Look::Config).await?).await?;
    plans::look_up(&app, &dossier, &query.key).await.map(Json)
}

async fn record(app: Data<App>, id: Path<PlanId>) -> Result<Json<Record>, Problem> {
    Ok(Json(Record::read(&app.store, plans::dossier(&app, *id).await?).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
struct Words {
    /// Needed in a comment and a rejection. It may be called `reason`, `comment` or `body` instead.
    #[serde(default, alias = "reason", alias = "comment", alias = "body")]
    text: String,
}

async fn remark(
    app: Data<App>,
    visitor: Visitor,
    id: Path<PlanId>,
    body: Bytes,
    kind: RemarkKind,
) -> Result<Json<Dossier>, Problem> {
    let words = if body.is_empty() { Ok(Words::default()) } else { serde_json::from_slice(&body) };
    let words = words.map_err(|error| Problem::invalid(format!("the body is not {{\"text\": \"…\"}}: {error}")))?;
    Ok(Json(Dossier::read(&app.store, plans::remark(&app, &visitor, *id, kind, &words.text).await?).await?))
}

async fn run(
    app: Data<App>,
    visitor: Visitor,
    request: HttpRequest,
    id: Path<PlanId>,
) -> Result<HttpResponse, Problem> {
    plans::run(&app, &visitor, *id, client::header(&request, "idempotency-key")).await.map(runs::created)
}

#[derive(Serialize, JsonSchema)]
struct Rules {
    rules: Vec<Rule>,
}

async fn rules(app: Data<App>) -> Result<Json<Rules>, Problem> {
    Ok(Json(Rules { rules: app.store.rules(&app.config()).await? }))
}

#[derive(Serialize, JsonSchema)]
struct Lifted {
    /// `lifted`
    state: &'static str,
    /// As it was.
    #[serde(flatten)]
    rule: Rule,
}

async fn lift(app: Data<App>, visitor: Visitor, id: Path<i64>) -> Result<Json<Lifted>, Problem> {
    let rule = plans::rule(&app, *id).await?;
    plans::lift(&app, &visitor, &rule).await?;
    Ok(Json(Lifted { state: "lifted", rule }))
}
