//! One run, live.

use std::time::Duration;

use actix_web::Responder;
use actix_web::web::{Data, Path};
use askama::Template;
use askama_web::WebTemplate;
use tokio::time::Instant;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::checkpoints::{Checkpoint, CheckpointFilter};
use crate::store::run_history::{Event, HeldRoot};
use crate::store::{BatchState, Page, RestoreSelection, Run, RunId, RunState, Slice, TableProgress, Wanted};
use crate::web::chart::Chart;
use crate::web::live::{self, Snapshot};
use crate::web::{App, Frame, Problem, Route, Visitor, filters};

/// How often the run's own row is read, and how often the lists and the chart, which cost more.
const PULSE: Duration = Duration::from_millis(250);
const DETAILS_EVERY: Duration = Duration::from_secs(1);
const LATEST: usize = 6;

pub fn routes() -> Vec<Route> {
    vec![Route::get("/runs/{id}", Role::Viewer, show), Route::get("/runs/{id}/live", Role::Viewer, stream)]
}

#[derive(Template, WebTemplate)]
#[template(path = "run/page.html")]
struct RunPage {
    frame: Frame,
    run: Run,
    live: Snapshot,
}

impl RunPage {
    /// What holds where the form for the pace is left blank.
    fn own_setting(&self, key: &str) -> &str {
        let mut settings = self.frame.config.jobs.get(&self.run.job).into_iter().flat_map(|job| &job.settings);
        let value = settings.find(|setting| setting.key.strip_prefix("processing.") == Some(key)).map(|own| &own.value);
        value.filter(|value| value.parse::<f64>().is_ok()).map_or("auto", String::as_str)
    }
}

async fn show(app: Data<App>, frame: Frame, id: Path<RunId>) -> Result<RunPage, Problem> {
    let run = app.run(*id).await?;
    let live = Watch::new(&frame.visitor).snapshot(&app, &run).await?;
    Ok(RunPage { frame, run, live })
}

async fn stream(app: Data<App>, visitor: Visitor, id: Path<RunId>) -> Result<impl Responder, Problem> {
    let id = app.run(*id).await?.id;
    let mut watch = Watch::new(&visitor);
    let topic = format!("run {id} {}", watch.can_operate);
    Ok(live::stream(app.clone(), visitor, topic, PULSE, async move || watch.snapshot(&app, &app.run(id).await?).await))
}

#[derive(Template)]
#[template(path = "run/_pulse.html", blocks = ["status", "advice", "controls", "progress", "tables", "facts"])]
struct Pulse<'a> {
    run: &'a Run,
    can_operate: bool,
    /// The run that took up the pass after this one left it.
    successor: Option<RunId>,
}

impl Pulse<'_> {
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
    held: Page<HeldRoot>,
    batches: Vec<Checkpoint>,
    events: Vec<Event>,
}

/// Keeps the costly parts between one snapshot and the next.
struct Watch {
    can_operate: bool,
    last: Snapshot,
    details_due: Instant,
}

impl Watch {
    fn new(visitor: &Visitor) -> Self {
        Self { can_operate: visitor.is(Role::Operator), last: Snapshot::default(), details_due: Instant::now() }
    }

    async fn snapshot(&mut self, app: &App, run: &Run) -> Result<Snapshot, Problem> {
        let successor = if run.state.has_ended() { app.store.successor(run).await? } else { None };
        let pulse = Pulse { run, can_operate: self.can_operate, successor };
        self.last.set("status", pulse.as_status())?;
        self.last.set("advice", pulse.as_advice())?;
        self.last.set("controls", pulse.as_controls())?;
        self.last.set("progress", pulse.as_progress())?;
        self.last.set("tables", pulse.as_tables())?;
        self.last.set("facts", pulse.as_facts())?;
        if run.state.has_ended() || Instant::now() >= self.details_due {
            self.read_details(app, run).await?;
        }
        self.last.is_final = run.state.has_ended();
        Ok(self.last.clone())
    }

    async fn read_details(&mut self, app: &App, run: &Run) -> Result<(), Problem> {
        let details = Details {
            run,
            chart: app.store.throughput(run).await?.as_ref().map(Chart::new),
            held: app.store.held_roots(run, Slice::newest(LATEST)).await?,
            batches: app.store.checkpoints(run.into(), CheckpointFilter::default(), Slice::newest(LATEST)).await?.items,
            events: app.store.events(run.into(), Slice::newest(LATEST)).await?.items,
        };
        self.last.set("chart", details.as_chart())?;
        self.last.set("held", details.as_held())?;
        self.last.set("batches", details.as_batches())?;
        self.last.set("events", details.as_events())?;
        self.details_due = Instant::now() + DETAILS_EVERY;
        Ok(())
    }
}
