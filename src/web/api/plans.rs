use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::listing;
use super::runs;
use crate::accounts::Role;
use crate::plan;
use crate::plan::{KeyLookup, PlanDetails, Record, RefreshDepth, Rule};
use crate::store::plans::{Plan, ReviewAction};
use crate::store::{PlanId, Run};
use crate::web::actions::plans::{self, NewPlan};
use crate::web::input::Paging;
use crate::web::openapi_operation::Operation;
use crate::web::queries::PlanQuery;
use crate::web::{App, Authentication, Problem, Route, client};

pub fn routes() -> Vec<Route> {
    use ReviewAction::*;
    let remark_route = |path, role: Role, kind, id, summary| {
        let handler = move |app, auth, plan, body| remark(app, auth, plan, body, kind);
        Route::post(path, role, handler).documented(Operation::new::<PlanDetails>(id, summary).body::<RemarkBody>())
    };
    vec![
        Route::post("/api/v1/jobs/{job}/plans", Role::Operator, propose).documented(
            Operation::new::<PlanDetails>("proposePlan", "Propose a plan, which an executor then builds")
                .body::<NewPlan>(),
        ),
        Route::get("/api/v1/plans", Role::Viewer, list)
            .documented(Operation::new::<Plans>("listPlans", "List plans").query::<PlanQuery>().query::<Paging>()),
        Route::get("/api/v1/plans/{id}", Role::Viewer, show).documented(Operation::new::<PlanDetails>(
            "getPlan",
            "Get a plan, with its findings, approvals and comments",
        )),
        Route::get("/api/v1/plans/{id}/roots", Role::Viewer, look_up).documented(
            Operation::new::<KeyLookup>("findPlanRoot", "Check whether a plan lists a row of the job's table")
                .query::<Key>(),
        ),
        Route::get("/api/v1/plans/{id}/record", Role::Viewer, record).documented(Operation::new::<Record>(
            "getPlanRecord",
            "Get a plan with its runs, and its reviewed and actual row counts",
        )),
        remark_route("/api/v1/plans/{id}/comments", Role::Viewer, Comment, "commentOnPlan", "Comment on a plan"),
        remark_route(
            "/api/v1/plans/{id}/approve",
            Role::Reviewer,
            Approval,
            "approvePlan",
            "Approve another user's plan. If a schedule proposed the plan, the last approval starts its run",
        ),
        remark_route(
            "/api/v1/plans/{id}/reject",
            Role::Reviewer,
            Rejection,
            "rejectPlan",
            "Reject a plan, with a reason",
        ),
        remark_route(
            "/api/v1/plans/{id}/withdraw",
            Role::Reviewer,
            Withdrawal,
            "withdrawApproval",
            "Withdraw your approval",
        ),
        remark_route(
            "/api/v1/plans/{id}/cancel",
            Role::Operator,
            Cancellation,
            "cancelPlan",
            "Cancel a plan, as its author or a reviewer",
        ),
        Route::post("/api/v1/plans/{id}/run", Role::Operator, run).documented(Operation::new::<Run>(
            "runPlan",
            "Queue an approved plan's run, or resume one that stopped early",
        )),
        Route::get("/api/v1/review-rules", Role::Viewer, rules)
            .documented(Operation::new::<Rules>("listReviewRules", "List the review rules that have been recorded")),
        Route::post("/api/v1/review-rules/{id}/lift", Role::Admin, lift).documented(Operation::new::<Lifted>(
            "liftReviewRule",
            "Lift a review rule, so that only the current config's requirements apply",
        )),
    ]
}

async fn propose(
    app: Data<App>,
    auth: Authentication,
    request: HttpRequest,
    name: Path<String>,
    body: Json<NewPlan>,
) -> Result<HttpResponse, Problem> {
    let plan = plans::propose(&app, &auth, &name, *body, client::header(&request, "idempotency-key")).await?;
    let location = (header::LOCATION, format!("/api/v1/plans/{}", plan.id));
    Ok(HttpResponse::build(StatusCode::CREATED)
        .insert_header(location)
        .json(PlanDetails::read(&app.store, plan).await?))
}

listing!(Plans, plans: Plan);

async fn list(app: Data<App>, query: Query<PlanQuery>, paging: Query<Paging>) -> Result<Json<Plans>, Problem> {
    Ok(Plans::of(query.read(&app, paging.slice()).await?))
}

async fn show(app: Data<App>, id: Path<PlanId>) -> Result<Json<PlanDetails>, Problem> {
    plans::details(&app, *id).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
struct Key {
    key: String,
}

async fn look_up(app: Data<App>, id: Path<PlanId>, query: Query<Key>) -> Result<Json<KeyLookup>, Problem> {
    let details = PlanDetails::read(&app.store, plans::current(&app, *id, RefreshDepth::Config).await?).await?;
    plans::look_up(&app, &details, &query.key).await.map(Json)
}

async fn record(app: Data<App>, id: Path<PlanId>) -> Result<Json<Record>, Problem> {
    Ok(Json(Record::read(&app.store, plans::details(&app, *id).await?).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(rename = "Words")]
struct RemarkBody {
    /// Required for a comment or a rejection. The field may also be named `reason`, `comment` or `body`.
    #[serde(default, alias = "reason", alias = "comment", alias = "body")]
    text: String,
}

async fn remark(
    app: Data<App>,
    auth: Authentication,
    id: Path<PlanId>,
    body: Bytes,
    kind: ReviewAction,
) -> Result<Json<PlanDetails>, Problem> {
    let remark = if body.is_empty() { Ok(RemarkBody::default()) } else { serde_json::from_slice(&body) };
    let remark = remark.map_err(|error| {
        Problem::invalid(format!("the request body must have the form {{\"text\": \"…\"}}: {error}"))
    })?;
    Ok(Json(PlanDetails::read(&app.store, plans::remark(&app, &auth, *id, kind, &remark.text).await?).await?))
}

async fn run(
    app: Data<App>,
    auth: Authentication,
    request: HttpRequest,
    id: Path<PlanId>,
) -> Result<HttpResponse, Problem> {
    plans::run(&app, &auth, *id, client::header(&request, "idempotency-key")).await.map(runs::created)
}

#[derive(Serialize, JsonSchema)]
struct Rules {
    rules: Vec<Rule>,
}

async fn rules(app: Data<App>) -> Result<Json<Rules>, Problem> {
    Ok(Json(Rules { rules: plan::recorded_rules(&app.store, &app.config()).await? }))
}

#[derive(Serialize, JsonSchema)]
struct Lifted {
    /// Always `lifted`.
    state: &'static str,
    /// The rule as it was before it was lifted.
    #[serde(flatten)]
    rule: Rule,
}

async fn lift(app: Data<App>, auth: Authentication, id: Path<i64>) -> Result<Json<Lifted>, Problem> {
    let rule = plans::rule(&app, *id).await?;
    plans::lift(&app, &auth, &rule).await?;
    Ok(Json(Lifted { state: "lifted", rule }))
}
