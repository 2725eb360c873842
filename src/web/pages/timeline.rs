//! The timeline of a job's or a run's events, and the list of a run's skipped rows.

use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::ledger::SkippedEntry;
use crate::store::runs::Event;
use crate::store::{EventKind, Page, PageRequest, Run, RunId};
use crate::web::input::Paging;
use crate::web::job_or_run::JobOrRun;
use crate::web::run_status::Tone;
use crate::web::{App, PageContext, Problem, Route, filters};

const MAX_RUNS_SHOWN: usize = 20;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/timeline", Role::Viewer, timeline),
        Route::get("/runs/{id}/timeline", Role::Viewer, timeline),
        Route::get("/runs/{id}/held", Role::Viewer, held),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "history/timeline.html")]
struct TimelinePage {
    context: PageContext,
    job_or_run: JobOrRun,
    page: Page<Event>,
    /// The runs that worked on the same pass. It is empty on a job's timeline.
    runs: Vec<Run>,
}

async fn timeline(
    app: Data<App>,
    context: PageContext,
    job_or_run: JobOrRun,
    paging: Query<Paging>,
) -> Result<TimelinePage, Problem> {
    let page = job_or_run.events(&app.store, paging.slice()).await?;
    let runs = match job_or_run.run().and_then(|run| run.pass_id) {
        Some(pass_id) => app.store.runs().of_pass(pass_id, PageRequest::newest(MAX_RUNS_SHOWN)).await?.items,
        None => Vec::new(),
    };
    Ok(TimelinePage { context, job_or_run, page, runs })
}

#[derive(Template, WebTemplate)]
#[template(path = "run/skipped.html")]
struct SkippedPage {
    context: PageContext,
    run: Run,
    held: Page<SkippedEntry>,
}

async fn held(
    app: Data<App>,
    context: PageContext,
    id: Path<RunId>,
    paging: Query<Paging>,
) -> Result<SkippedPage, Problem> {
    let run = app.run(*id).await?;
    Ok(SkippedPage { context, held: app.store.skipped().list(&run, paging.slice()).await?, run })
}

impl Event {
    pub(in crate::web) fn tone(&self) -> Tone {
        match self.kind {
            EventKind::Started | EventKind::Resumed | EventKind::Continued | EventKind::Recovered => Tone::Active,
            EventKind::Done => Tone::Good,
            EventKind::Interrupted
            | EventKind::Paused
            | EventKind::Waiting
            | EventKind::Retried
            | EventKind::Incomplete => Tone::Warn,
            EventKind::Failed => Tone::Bad,
            _ => Tone::Plain,
        }
    }
}
