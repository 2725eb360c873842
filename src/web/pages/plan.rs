//! One plan: what it would do, its review, its run, and the record of it afterwards.

use std::time::Duration;

use actix_web::web::{Data, Form, Path, Query};
use actix_web::{HttpResponse, Responder};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, random_secret};
use crate::config::{Check, Mode};
use crate::graph::ROOT;
use crate::plan::{Dossier, LEEWAY_PERCENT, Listing, Look, Record};
use crate::preflight::Report;
use crate::store::plans::{Plan, PlanId, PlanState, RemarkKind};
use crate::store::{Origin, Run, RunId};
use crate::web::actions::plans;
use crate::web::actions::validate::failures_by_table;
use crate::web::diagram::{Diagram, Marks};
use crate::web::live::{self, Snapshot};
use crate::web::{App, Frame, Problem, Route, Visitor, filters, input, reply};

const PULSE: Duration = Duration::from_millis(250);

pub fn routes() -> Vec<Route> {
    let say = |path, role: Role, kind| {
        Route::post(path, role, move |app, visitor, id, form| remark(app, visitor, id, form, kind))
    };
    vec![
        Route::get("/plans/{id}", Role::Viewer, show),
        Route::get("/plans/{id}/live", Role::Viewer, stream),
        Route::get("/plans/{id}/roots", Role::Viewer, look_up),
        Route::get("/plans/{id}/record", Role::Viewer, record),
        say("/plans/{id}/comments", Role::Viewer, RemarkKind::Comment),
        say("/plans/{id}/approve", Role::Reviewer, RemarkKind::Approval),
        say("/plans/{id}/reject", Role::Reviewer, RemarkKind::Rejection),
        say("/plans/{id}/withdraw", Role::Reviewer, RemarkKind::Withdrawal),
        say("/plans/{id}/cancel", Role::Operator, RemarkKind::Cancellation),
        Route::post("/plans/{id}/run", Role::Operator, run),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/page.html")]
struct PlanPage {
    frame: Frame,
    dossier: Dossier,
    report: Report,
    /// Once it is built.
    diagram: Option<Diagram>,
    /// While it is building, or a schedule's plan is open.
    live: Snapshot,
    starts_by_itself: bool,
    /// The run that has the job now.
    busy: Option<Run>,
    /// Makes one run of a form that is sent twice.
    key: String,
}

impl PlanPage {
    /// Why the visitor cannot make such a remark.
    fn objection(&self, kind: RemarkKind) -> Option<String> {
        self.dossier.plan.objection(&self.frame.visitor.user, kind).map(|objection| objection.to_string())
    }

    fn may_cancel(&self) -> bool {
        self.frame.can_operate() && self.objection(RemarkKind::Cancellation).is_none()
    }

    /// A family is read with the job as it is now, from rows that a run may have taken.
    fn shows_families(&self) -> bool {
        self.frame.can_operate() && self.dossier.plan.is_open()
    }

    fn path(&self, rest: &str) -> String {
        format!("/plans/{}{rest}", self.dossier.plan.id)
    }

    fn live_path(&self) -> String {
        let Seen { stage, run } = Seen::of(&self.dossier.plan);
        self.path(&format!("/live?stage={stage}&run={run}"))
    }

    /// Whether its run may start at any moment.
    fn is_imminent(&self) -> bool {
        let plan = &self.dossier.plan;
        plan.queued_run.is_some() || (self.starts_by_itself && plan.state == PlanState::Approved)
    }

    fn rows_before(&self, table: &str) -> Option<u64> {
        self.dossier.since_last_plan.as_ref()?.rows.get(table).copied()
    }
}

async fn show(app: Data<App>, frame: Frame, id: Path<PlanId>) -> Result<PlanPage, Problem> {
    let dossier = plans::dossier(&app, *id).await?;
    let (plan, report) = (&dossier.plan, Report { findings: dossier.contents.findings.clone() });
    let rows = plan.tables.iter().map(|table| (table.table.clone(), table.rows)).collect();
    let marks = Marks { rows, failures: failures_by_table(&report) };
    let diagram = dossier.basis.as_ref().map(|_| Diagram::new(&dossier.contents.definition.graph(), &marks));
    let (live, busy) = (snapshot(plan, &Seen::of(plan))?, app.store.busy_run(&plan.job).await?);
    let starts_by_itself = app.config().jobs.get(&plan.job).is_some_and(|job| plan.starts_by_itself(job));
    Ok(PlanPage { frame, dossier, report, diagram, live, starts_by_itself, busy, key: random_secret() })
}

/// The plan as a page shows it. Forms cannot be streamed, so a page that is out of date is told to fetch itself.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Seen {
    stage: String,
    /// 0 for none.
    run: RunId,
}

impl Seen {
    fn of(plan: &Plan) -> Self {
        let stage = format!("{}-{}-{}", plan.state, plan.approvals.len(), plan.queued_run.is_some());
        Self { stage, run: plan.run_id.unwrap_or(0) }
    }
}

#[derive(Template)]
#[template(path = "plan/_progress.html")]
struct Progress<'a> {
    plan: &'a Plan,
    is_outdated: bool,
    /// One that was queued or has started since the page was made.
    run: Option<RunId>,
}

fn snapshot(plan: &Plan, seen: &Seen) -> Result<Snapshot, Problem> {
    let is_outdated = seen.stage != Seen::of(plan).stage;
    let run = plan.run_id.filter(|run| *run != seen.run || plan.started_at.is_some());
    let moves_by_itself = plan.origin == Origin::Schedule && plan.is_open();
    let mut snapshot = Snapshot::default();
    snapshot.set("progress", Progress { plan, is_outdated, run })?;
    snapshot.is_final = plan.state != PlanState::Building && (is_outdated || !moves_by_itself);
    Ok(snapshot)
}

async fn stream(
    app: Data<App>,
    visitor: Visitor,
    id: Path<PlanId>,
    seen: Query<Seen>,
) -> Result<impl Responder, Problem> {
    let id = plans::current(&app, *id, Look::Config).await?.id;
    Ok(live::stream(app.clone(), visitor, format!("plan {id} {seen:?}"), PULSE, async move || {
        snapshot(&plans::current(&app, id, Look::Config).await?, &seen)
    }))
}

#[derive(Deserialize)]
struct Key {
    key: String,
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/_listing.html")]
struct ListingPart {
    listing: Listing,
    job: String,
    shows_family: bool,
    /// Whether a row of the root table can go as part of another root's family.
    is_nested: bool,
}

async fn look_up(app: Data<App>, frame: Frame, id: Path<PlanId>, query: Query<Key>) -> Result<ListingPart, Problem> {
    let dossier = Dossier::read(&app.store, plans::current(&app, *id, Look::Config).await?).await?;
    Ok(ListingPart {
        listing: plans::look_up(&app, &dossier, &query.key).await?,
        shows_family: frame.can_operate() && dossier.plan.is_open(),
        is_nested: dossier.contents.definition.graph().edges.iter().any(|edge| edge.child == ROOT),
        job: dossier.plan.job,
    })
}

#[derive(Template, WebTemplate)]
#[template(path = "plan/record.html")]
struct RecordPage {
    frame: Frame,
    record: Record,
}

async fn record(app: Data<App>, frame: Frame, id: Path<PlanId>) -> Result<RecordPage, Problem> {
    Ok(RecordPage { frame, record: Record::read(&app.store, plans::dossier(&app, *id).await?).await? })
}

#[derive(Deserialize)]
struct Words {
    #[serde(default)]
    text: String,
}

async fn remark(
    app: Data<App>,
    visitor: Visitor,
    id: Path<PlanId>,
    form: Form<Words>,
    kind: RemarkKind,
) -> Result<HttpResponse, Problem> {
    let id = plans::remark(&app, &visitor, *id, kind, &form.text).await?.id;
    // A browser that is sent to the address it has, but for the fragment, only scrolls.
    let count = app.store.remarks(id).await?.len();
    Ok(reply::go_to(&format!("/plans/{id}?remarks={count}#discussion")))
}

#[derive(Deserialize)]
struct Start {
    key: String,
    confirmation: String,
}

async fn run(app: Data<App>, visitor: Visitor, id: Path<PlanId>, form: Form<Start>) -> Result<HttpResponse, Problem> {
    input::confirm(&form.confirmation, &plans::current(&app, *id, Look::Config).await?.job)?;
    Ok(reply::go_to(&format!("/runs/{}", plans::run(&app, &visitor, *id, Some(&form.key)).await?.run.id)))
}
