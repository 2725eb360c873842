//! A run's page, which updates live.

use std::time::Duration;

use actix_web::Responder;
use actix_web::web::{Data, Path};
use askama::Template;
use askama_web::WebTemplate;
use tokio::time::Instant;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::ledger::{Checkpoint, CheckpointFilter, SkippedEntry};
use crate::store::runs::Event;
use crate::store::{
    BatchState, Page, PageRequest, RequestedState, RestoreSelection, Run, RunId, RunState, TableProgress,
};
use crate::web::chart::Chart;
use crate::web::live;
use crate::web::live_topics::Snapshot;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters};

/// How often the run's row is read. The lists and the chart cost more, so they have a longer interval.
const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const DETAILS_INTERVAL: Duration = Duration::from_secs(1);
const LIST_LENGTH: usize = 6;

pub fn routes() -> Vec<Route> {
    vec![Route::get("/runs/{id}", Role::Viewer, show), Route::get("/runs/{id}/live", Role::Viewer, stream)]
}

#[derive(Template, WebTemplate)]
#[template(path = "run/page.html")]
struct RunPage {
    context: PageContext,
    run: Run,
    live: Snapshot,
}

impl RunPage {
    /// The job's setting, which applies if that field of the speed limits form is left blank.
    fn job_setting(&self, key: &str) -> &str {
        let mut settings = self.context.config.jobs.get(&self.run.job).into_iter().flat_map(|job| &job.settings);
        let value = settings.find(|setting| setting.key.strip_prefix("processing.") == Some(key)).map(|own| &own.value);
        value.filter(|value| value.parse::<f64>().is_ok()).map_or("auto", String::as_str)
    }
}

async fn show(app: Data<App>, context: PageContext, id: Path<RunId>) -> Result<RunPage, Problem> {
    let run = app.run(*id).await?;
    let live = RunRenderer::new(&context.auth).snapshot(&app, &run).await?;
    Ok(RunPage { context, run, live })
}

async fn stream(app: Data<App>, auth: Authentication, id: Path<RunId>) -> Result<impl Responder, Problem> {
    let id = app.run(*id).await?.id;
    let mut renderer = RunRenderer::new(&auth);
    let topic = format!("run {id} {}", renderer.can_operate);
    Ok(live::stream(app.clone(), auth, topic, REFRESH_INTERVAL, async move || {
        renderer.snapshot(&app, &app.run(id).await?).await
    }))
}

#[derive(Template)]
#[template(path = "run/_summary.html", blocks = ["status", "advice", "controls", "progress", "tables", "facts"])]
struct Summary<'a> {
    run: &'a Run,
    can_operate: bool,
    /// The run that resumed this run's pass.
    successor: Option<RunId>,
}

impl Summary<'_> {
    fn total(&self) -> TableProgress {
        let sum = |count: fn(&TableProgress) -> u64| self.run.progress.tables.iter().map(count).sum();
        let (copied, found) = (sum(|table| table.copied), sum(|table| table.found));
        let (verified, deleted) = (sum(|table| table.verified), sum(|table| table.deleted));
        TableProgress { table: String::new(), copied, found, verified, deleted }
    }
}

#[derive(Template)]
#[template(path = "run/_details.html", blocks = ["chart", "held", "batches", "events"])]
struct Details<'a> {
    run: &'a Run,
    chart: Option<Chart>,
    held: Page<SkippedEntry>,
    batches: Vec<Checkpoint>,
    events: Vec<Event>,
}

/// Renders a run's snapshots, and caches the expensive parts between them.
struct RunRenderer {
    can_operate: bool,
    last: Snapshot,
    details_due: Instant,
}

impl RunRenderer {
    fn new(auth: &Authentication) -> Self {
        Self { can_operate: auth.has_role(Role::Operator), last: Snapshot::default(), details_due: Instant::now() }
    }

    async fn snapshot(&mut self, app: &App, run: &Run) -> Result<Snapshot, Problem> {
        let successor = if run.state.has_ended() { app.store.runs().successor(run).await? } else { None };
        let summary = Summary { run, can_operate: self.can_operate, successor };
        self.last.set("status", summary.as_status())?;
        self.last.set("advice", summary.as_advice())?;
        self.last.set("controls", summary.as_controls())?;
        self.last.set("progress", summary.as_progress())?;
        self.last.set("tables", summary.as_tables())?;
        self.last.set("facts", summary.as_facts())?;
        if run.state.has_ended() || Instant::now() >= self.details_due {
            self.read_details(app, run).await?;
        }
        self.last.is_final = run.state.has_ended();
        Ok(self.last.clone())
    }

    async fn read_details(&mut self, app: &App, run: &Run) -> Result<(), Problem> {
        let details = Details {
            run,
            chart: app.store.runs().throughput(run).await?.as_ref().map(Chart::new),
            held: app.store.skipped().list(run, PageRequest::newest(LIST_LENGTH)).await?,
            batches: app
                .store
                .checkpoints()
                .list(run.into(), CheckpointFilter::default(), PageRequest::newest(LIST_LENGTH))
                .await?
                .items,
            events: app.store.events().list(run.into(), PageRequest::newest(LIST_LENGTH)).await?.items,
        };
        self.last.set("chart", details.as_chart())?;
        self.last.set("held", details.as_held())?;
        self.last.set("batches", details.as_batches())?;
        self.last.set("events", details.as_events())?;
        self.details_due = Instant::now() + DETAILS_INTERVAL;
        Ok(())
    }
}
