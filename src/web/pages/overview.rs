//! What needs a person, then what is running, what is due and what has ended.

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
use crate::store::run_history::RunFilter;
use crate::store::{Moment, Origin, Run, RunState, Slice};
use crate::web::live::{self, Snapshot};
use crate::web::standing::Tone;
use crate::web::{App, Frame, Problem, Route, Visitor, filters, source_health};
use crate::wording::with_noun;

const RECENT_RESULTS: usize = 10;
const NEXT_SCHEDULED: usize = 5;

pub fn routes() -> Vec<Route> {
    vec![Route::get("/", Role::Viewer, show), Route::get("/live", Role::Viewer, stream)]
}

#[derive(Template, WebTemplate)]
#[template(path = "overview/page.html")]
struct OverviewPage {
    frame: Frame,
    live: Snapshot,
}

async fn show(app: Data<App>, frame: Frame) -> Result<OverviewPage, Problem> {
    Ok(OverviewPage { frame, live: snapshot(&app).await? })
}

async fn stream(app: Data<App>, visitor: Visitor) -> impl Responder {
    live::stream(app.clone(), visitor, "overview".to_owned(), Duration::from_secs(1), async move || {
        snapshot(&app).await
    })
}

#[derive(Template)]
#[template(path = "overview/_parts.html", blocks = ["attention", "active", "scheduled", "recent"])]
struct Parts {
    has_jobs: bool,
    source: Endpoint,
    attention: Vec<Attention>,
    active: Vec<Run>,
    scheduled: Vec<Due>,
    runs: Vec<Run>,
}

/// Something that will not get better until a person acts.
struct Attention {
    tone: Tone,
    word: &'static str,
    title: String,
    text: String,
    /// Where to go, and the button's label.
    url: String,
    action: &'static str,
}

struct Due {
    job: String,
    mode: Mode,
    at: Moment,
}

async fn snapshot(app: &Data<App>) -> Result<Snapshot, Problem> {
    let config = app.config();
    let (silent, active): (Vec<_>, Vec<_>) = app.store.unended_runs().await?.into_iter().partition(Run::is_stale);
    let mut runs = app.store.runs(RunFilter::default(), Slice::newest(RECENT_RESULTS + active.len())).await?.items;
    runs.retain(|run| run.state.has_ended());

    let latest = app.store.latest_runs().await?;
    let failed = config.jobs.keys().filter_map(|job| latest.get(job)).filter(|run| ended_badly(run));
    let mut attention = Vec::from_iter(source_health::trouble(app).map(Attention::to_source));
    attention.extend(failed.chain(&silent).map(Attention::to_run));
    attention.extend(crate::plan::pending(&app.store, &config).await?.iter().filter_map(Attention::to_plan));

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
    /// A schedule runs its own plan once that is approved.
    fn to_plan(plan: &Plan) -> Option<Self> {
        let action = match plan.state {
            _ if plan.awaits_review() => "Review",
            PlanState::Approved if plan.origin != Origin::Schedule => "Open the plan",
            _ => return None,
        };
        let (standing, rows) = (plan.standing(), with_noun(plan.rows, "row"));
        let stage = if plan.awaits_review() { "is awaiting review" } else { "is ready to run" };
        let title = format!("Plan {} of {} {stage}", plan.id, plan.job);
        let text = format!("{} of {rows}, proposed by {}. {}", plan.mode, plan.author, standing.headline);
        Some(Self { tone: standing.tone, word: standing.word, title, text, url: format!("/plans/{}", plan.id), action })
    }

    fn to_source(error: String) -> Self {
        let title = "The source is not answering".to_owned();
        Self { tone: Tone::Warn, word: "Down", title, text: error, url: "/runs".to_owned(), action: "See the runs" }
    }

    fn to_run(run: &Run) -> Self {
        let standing = run.standing();
        let (url, action) = match run.is_stale() {
            true => ("/locks".to_owned(), "See the lock"),
            false => (format!("/runs/{}", run.id), "Open the run"),
        };
        let title = format!("Run {} of {}", run.id, run.job);
        Self { tone: standing.tone, word: standing.word, title, text: standing.headline, url, action }
    }
}

fn next_due(config: &Config) -> Vec<Due> {
    let jobs = config.jobs.values();
    let due = jobs
        .filter_map(|job| Some(Due { job: job.name.clone(), mode: job.schedule.as_ref()?.mode, at: job.next_due()? }));
    due.sorted_by_key(|due| due.at).take(NEXT_SCHEDULED).collect()
}
