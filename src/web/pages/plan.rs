//! One plan: what it would do, its review, its run, and the record of it afterwards.

use std::time::Duration;

use actix_web::web::{Data, Form, Path, Query};
use actix_web::{HttpResponse, Responder};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, random_secret};
use crate::config::{Mode, VerificationLevel};
use crate::graph::ROOT;
use crate::plan::{KeyLookup, PlanDetails, Record, RefreshDepth};
use crate::preflight::Report;
use crate::store::plans::{GROWTH_ALLOWED_PERCENT, Plan, PlanState, ReviewAction};
use crate::store::{Origin, PlanId, Run, RunId};
use crate::web::actions::plans;
use crate::web::actions::validate::failures_by_table;
use crate::web::diagram::{Annotations, Diagram};
use crate::web::live;
use crate::web::live_topics::Snapshot;
use crate::web::run_status::Status;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, input, reply};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);

pub fn routes() -> Vec<Route> {
    let remark_route =
        |path, role: Role, kind| Route::post(path, role, move |app, auth, id, form| remark(app, auth, id, form, kind));
    vec![
        Route::get("/plans/{id}", Role::Viewer, show),
        Route::get("/plans/{id}/live", Role::Viewer, stream),
        Route::get("/plans/{id}/roots", Role::Viewer, look_up),
        Route::get("/plans/{id}/record", Role::Viewer, record),
        remark_route("/plans/{id}/comments", Role::Viewer, ReviewAction::Comment),
        remark_route("/plans/{id}/approve", Role::Reviewer, ReviewAction::Approval),
        remark_route("/plans/{id}/reject", Role::Reviewer, ReviewAction::Rejection),
        remark_route("/plans/{id}/withdraw", Role::Reviewer, ReviewAction::Withdrawal),
        remark_route("/plans/{id}/cancel", Role::Operator, ReviewAction::Cancellation),
        Route::post("/plans/{id}/run", Role::Operator, run),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/page.html")]
struct PlanPage {
    context: PageContext,
    details: PlanDetails,
    report: Report,
    /// `None` until the plan is built.
    diagram: Option<Diagram>,
    /// The page updates live while the plan is building, and while a schedule's plan is open.
    live: Snapshot,
    starts_on_approval: bool,
    /// The job's active or queued run, if it has one.
    busy: Option<Run>,
    /// An idempotency key, so that submitting the form twice starts one run.
    key: String,
}

impl PlanPage {
    fn plan_status(&self) -> Status {
        self.details.plan.status_given(self.busy.as_slice())
    }

    /// Returns why the user cannot take this review action, or `None` if they can.
    fn why_not(&self, kind: ReviewAction) -> Option<String> {
        self.details.plan.why_not(&self.context.auth.user, kind).map(|objection| objection.to_string())
    }

    fn may_cancel(&self) -> bool {
        self.context.can_operate() && self.why_not(ReviewAction::Cancellation).is_none()
    }

    /// Rows are read live, using the current job. That matches the plan only while it is open and no run has started.
    fn shows_families(&self) -> bool {
        self.context.can_operate() && self.details.plan.is_open()
    }

    fn path(&self, rest: &str) -> String {
        format!("/plans/{}{rest}", self.details.plan.id)
    }

    fn live_path(&self) -> String {
        let RenderedState { stage, run } = RenderedState::of(&self.details.plan);
        self.path(&format!("/live?stage={stage}&run={run}"))
    }

    /// Whether the plan's run may start at any moment.
    fn may_start_any_moment(&self) -> bool {
        let plan = &self.details.plan;
        plan.queued_run.is_some() || (self.starts_on_approval && plan.state == PlanState::Approved)
    }

    fn rows_before(&self, table: &str) -> Option<u64> {
        self.details.since_last_plan.as_ref()?.rows.get(table).copied()
    }
}

async fn show(app: Data<App>, context: PageContext, id: Path<PlanId>) -> Result<PlanPage, Problem> {
    let details = plans::details(&app, *id).await?;
    let (plan, report) = (&details.plan, Report { findings: details.contents.findings.clone() });
    let rows = plan.tables.iter().map(|table| (table.table.clone(), table.rows)).collect();
    let annotations = Annotations { rows, failures: failures_by_table(&report), mode: Some(plan.mode) };
    let diagram = details.basis.as_ref().map(|_| Diagram::new(&details.contents.definition.graph(), &annotations));
    let (live, busy) = (snapshot(plan, &RenderedState::of(plan))?, app.store.runs().active_or_queued(&plan.job).await?);
    let starts_on_approval = app.config().jobs.get(&plan.job).is_some_and(|job| plan.starts_on_approval(job));
    Ok(PlanPage { context, details, report, diagram, live, starts_on_approval, busy, key: random_secret() })
}

/// The state of the plan when its page was rendered. Forms cannot be streamed, so an outdated page is told to reload.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct RenderedState {
    stage: String,
    /// The plan's latest run, or 0 if it has none.
    run: RunId,
}

impl RenderedState {
    fn of(plan: &Plan) -> Self {
        let stage = format!("{}-{}-{}", plan.state, plan.approvals.len(), plan.queued_run.is_some());
        Self { stage, run: plan.run_id.unwrap_or_default() }
    }
}

#[derive(Template)]
#[template(path = "plan/_progress.html")]
struct Progress<'a> {
    plan: &'a Plan,
    is_outdated: bool,
    /// A run that was queued or has started since the page was rendered.
    run: Option<RunId>,
}

fn snapshot(plan: &Plan, rendered: &RenderedState) -> Result<Snapshot, Problem> {
    let is_outdated = rendered.stage != RenderedState::of(plan).stage;
    let run = plan.run_id.filter(|run| *run != rendered.run || plan.started_at.is_some());
    let may_start_automatically = plan.origin == Origin::Schedule && plan.is_open();
    let mut snapshot = Snapshot::default();
    snapshot.set("progress", Progress { plan, is_outdated, run })?;
    snapshot.is_final = plan.state != PlanState::Building && (is_outdated || !may_start_automatically);
    Ok(snapshot)
}

async fn stream(
    app: Data<App>,
    auth: Authentication,
    id: Path<PlanId>,
    rendered: Query<RenderedState>,
) -> Result<impl Responder, Problem> {
    let id = plans::current(&app, *id, RefreshDepth::Config).await?.id;
    Ok(live::stream(app.clone(), auth, format!("plan {id} {rendered:?}"), REFRESH_INTERVAL, async move || {
        snapshot(&plans::current(&app, id, RefreshDepth::Config).await?, &rendered)
    }))
}

#[derive(Deserialize)]
struct Key {
    key: String,
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/_lookup_result.html")]
struct ListingPart {
    listing: KeyLookup,
    job: String,
    root_table: String,
    shows_family: bool,
    /// Whether a row of the root table can be deleted as part of another root's family.
    is_nested: bool,
}

async fn look_up(
    app: Data<App>,
    context: PageContext,
    id: Path<PlanId>,
    query: Query<Key>,
) -> Result<ListingPart, Problem> {
    let details = PlanDetails::read(&app.store, plans::current(&app, *id, RefreshDepth::Config).await?).await?;
    Ok(ListingPart {
        listing: plans::look_up(&app, &details, &query.key).await?,
        shows_family: context.can_operate() && details.plan.is_open(),
        is_nested: details.contents.definition.graph().edges.iter().any(|edge| edge.child == ROOT),
        root_table: details.contents.definition.root_table,
        job: details.plan.job,
    })
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/record.html")]
struct RecordPage {
    context: PageContext,
    record: Record,
}

async fn record(app: Data<App>, context: PageContext, id: Path<PlanId>) -> Result<RecordPage, Problem> {
    Ok(RecordPage { context, record: Record::read(&app.store, plans::details(&app, *id).await?).await? })
}

#[derive(Deserialize)]
struct RemarkForm {
    #[serde(default)]
    text: String,
}

async fn remark(
    app: Data<App>,
    auth: Authentication,
    id: Path<PlanId>,
    form: Form<RemarkForm>,
    kind: ReviewAction,
) -> Result<HttpResponse, Problem> {
    let id = plans::remark(&app, &auth, *id, kind, &form.text).await?.id;
    // The count makes the URL change. If only the fragment changed, the browser would scroll without reloading.
    let count = app.store.plans().remarks(id).await?.len();
    Ok(reply::redirect(&format!("/plans/{id}?remarks={count}#discussion")))
}

#[derive(Deserialize)]
struct RunForm {
    key: String,
    confirmation: String,
}

async fn run(
    app: Data<App>,
    auth: Authentication,
    id: Path<PlanId>,
    form: Form<RunForm>,
) -> Result<HttpResponse, Problem> {
    input::confirm(&form.confirmation, &plans::current(&app, *id, RefreshDepth::Config).await?.job)?;
    Ok(reply::redirect(&format!("/runs/{}", plans::run(&app, &auth, *id, Some(&form.key)).await?.run.id)))
}
