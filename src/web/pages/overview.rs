//! The overview: what needs attention, then active, scheduled and finished runs.

use std::time::Duration;

use actix_web::Responder;
use actix_web::web::Data;
use askama::Template;
use askama_web::WebTemplate;
use itertools::Itertools;

use crate::accounts::Role;
use crate::config::{Config, Mode};
use crate::mysql::Endpoint;
use crate::store::plans::{Plan, PlanState};
use crate::store::runs::RunFilter;
use crate::store::{Origin, PageRequest, Run, RunState, UtcTime};
use crate::web::live;
use crate::web::live_topics::Snapshot;
use crate::web::run_status::Tone;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters};
use crate::wording::pluralize;

const RECENT_RESULTS: usize = 10;
const NEXT_SCHEDULED: usize = 5;

pub fn routes() -> Vec<Route> {
    vec![Route::get("/", Role::Viewer, show), Route::get("/live", Role::Viewer, stream)]
}

#[derive(Template, WebTemplate)]
#[template(path = "overview/page.html")]
struct OverviewPage {
    context: PageContext,
    live: Snapshot,
}

async fn show(app: Data<App>, context: PageContext) -> Result<OverviewPage, Problem> {
    Ok(OverviewPage { context, live: snapshot(&app).await? })
}

async fn stream(app: Data<App>, auth: Authentication) -> impl Responder {
    live::stream(app.clone(), auth, "overview".to_owned(), Duration::from_secs(1), async move || snapshot(&app).await)
}

#[derive(Template)]
#[template(path = "overview/_parts.html", blocks = ["attention", "active", "scheduled", "recent"])]
struct Parts {
    has_jobs: bool,
    source: Endpoint,
    attention: Vec<Attention>,
    active: Vec<Run>,
    scheduled: Vec<ScheduledRun>,
    runs: Vec<Run>,
}

/// A problem or a plan that needs someone to act.
struct Attention {
    tone: Tone,
    label: &'static str,
    title: String,
    text: String,
    /// The target of the item's button, whose label is `action`.
    url: String,
    action: &'static str,
}

struct ScheduledRun {
    job: String,
    mode: Mode,
    at: UtcTime,
}

async fn snapshot(app: &Data<App>) -> Result<Snapshot, Problem> {
    let config = app.config();
    let (stale, active): (Vec<_>, Vec<_>) = app.store.runs().unended().await?.into_iter().partition(Run::is_stale);
    let mut runs =
        app.store.runs().list(RunFilter::default(), PageRequest::newest(RECENT_RESULTS + active.len())).await?.items;
    runs.retain(|run| run.state.has_ended());

    let latest = app.store.runs().latest_of_each_job().await?;
    let failed = config.jobs.keys().filter_map(|job| latest.get(job)).filter(|run| ended_badly(run));
    let mut attention = Vec::from_iter(app.source_error().map(Attention::for_source));
    attention.extend(failed.chain(&stale).map(Attention::for_run));
    attention.extend(crate::plan::pending(&app.store, &config).await?.iter().filter_map(Attention::for_plan));

    let parts = Parts {
        has_jobs: !config.jobs.is_empty(),
        source: config.source.endpoint.clone(),
        attention,
        active,
        scheduled: next_due(&config),
        runs,
    };
    let mut snapshot = Snapshot::default();
    snapshot.set("attention", parts.as_attention())?;
    snapshot.set("active", parts.as_active())?;
    snapshot.set("scheduled", parts.as_scheduled())?;
    snapshot.set("recent", parts.as_recent())?;
    Ok(snapshot)
}

fn ended_badly(run: &Run) -> bool {
    run.state == RunState::Failed || run.is_incomplete() || (run.state.has_ended() && run.interrupted)
}

impl Attention {
    /// An approved plan from a schedule needs no attention, because it runs automatically.
    fn for_plan(plan: &Plan) -> Option<Self> {
        let action = match plan.state {
            _ if plan.awaits_review() => "Review",
            PlanState::Approved if plan.origin != Origin::Schedule => "Open the plan",
            _ => return None,
        };
        let (status, rows) = (plan.status(), pluralize(plan.rows, "row"));
        let stage = if plan.awaits_review() { "is awaiting review" } else { "is ready to run" };
        let title = format!("Plan {} of {} {stage}", plan.id, plan.job);
        let text = format!("{} of {rows}, proposed by {}. {}", plan.mode, plan.author, status.headline);
        Some(Self { tone: status.tone, label: status.label, title, text, url: format!("/plans/{}", plan.id), action })
    }

    fn for_source(error: String) -> Self {
        let title = "The source is not answering".to_owned();
        Self { tone: Tone::Warn, label: "Down", title, text: error, url: "/runs".to_owned(), action: "See the runs" }
    }

    fn for_run(run: &Run) -> Self {
        let status = run.status();
        let (url, action) = match run.is_stale() {
            true => ("/locks".to_owned(), "See the lock"),
            false => (format!("/runs/{}", run.id), "Open the run"),
        };
        let title = format!("Run {} of {}", run.id, run.job);
        Self { tone: status.tone, label: status.label, title, text: status.headline, url, action }
    }
}

fn next_due(config: &Config) -> Vec<ScheduledRun> {
    let jobs = config.jobs.values();
    let due = jobs.filter_map(|job| {
        Some(ScheduledRun { job: job.name.clone(), mode: job.schedule.as_ref()?.mode, at: job.next_due()? })
    });
    due.sorted_by_key(|due| due.at).take(NEXT_SCHEDULED).collect()
}
