//! Starts, interruptions, resumes and requests in the order that they came, and the roots that a pass holds back.

use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::run_history::{Event, HeldRoot};
use crate::store::{EventKind, Page, Run, RunId, Slice};
use crate::web::input::Paging;
use crate::web::owner::Owner;
use crate::web::standing::Tone;
use crate::web::{App, Frame, Problem, Route, filters};

const RUNS_OF_A_PASS: usize = 20;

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
    frame: Frame,
    owner: Owner,
    page: Page<Event>,
    /// Those that share a run's pass.
    runs: Vec<Run>,
}

async fn timeline(app: Data<App>, frame: Frame, owner: Owner, paging: Query<Paging>) -> Result<TimelinePage, Problem> {
    let page = owner.events(&app.store, paging.slice()).await?;
    let runs = match owner.run().and_then(|run| run.pass_id) {
        Some(pass_id) => app.store.runs_of_pass(pass_id, Slice::newest(RUNS_OF_A_PASS)).await?.items,
        None => Vec::new(),
    };
    Ok(TimelinePage { frame, owner, page, runs })
}

#[derive(Template, WebTemplate)]
#[template(path = "run/held.html")]
struct HeldPage {
    frame: Frame,
    run: Run,
    held: Page<HeldRoot>,
}

async fn held(app: Data<App>, frame: Frame, id: Path<RunId>, paging: Query<Paging>) -> Result<HeldPage, Problem> {
    let run = app.run(*id).await?;
    Ok(HeldPage { frame, held: app.store.held_roots(&run, paging.slice()).await?, run })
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
