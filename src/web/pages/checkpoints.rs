//! The list of a job's or a run's batches, and the page of one batch.

use actix_web::HttpResponse;
use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use strum::VariantArray;

use crate::accounts::Role;
use crate::config::Mode;
use crate::store::ledger::Checkpoint;
use crate::store::{BatchId, BatchState, Page, Run};
use crate::web::input::Paging;
use crate::web::job_or_run::JobOrRun;
use crate::web::queries::CheckpointQuery;
use crate::web::run_status::Tone;
use crate::web::{App, PageContext, Problem, Route, export, filters};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/jobs/{job}/checkpoints", Role::Viewer, list),
        Route::get("/jobs/{job}/checkpoints.csv", Role::Viewer, download),
        Route::get("/runs/{id}/checkpoints", Role::Viewer, list),
        Route::get("/runs/{id}/checkpoints.csv", Role::Viewer, download),
        Route::get("/batches/{id}", Role::Viewer, show),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "history/checkpoints.html")]
struct CheckpointsPage {
    context: PageContext,
    job_or_run: JobOrRun,
    query: CheckpointQuery,
    page: Page<Checkpoint>,
}

impl CheckpointsPage {
    fn is_for_restore(&self) -> bool {
        self.job_or_run.run().is_some_and(|run| run.mode == Mode::Restore)
    }
}

async fn list(
    app: Data<App>,
    context: PageContext,
    job_or_run: JobOrRun,
    query: Query<CheckpointQuery>,
    paging: Query<Paging>,
) -> Result<CheckpointsPage, Problem> {
    Ok(CheckpointsPage {
        page: query.read(&app.store, &job_or_run, paging.slice()).await?,
        context,
        job_or_run,
        query: *query,
    })
}

async fn download(app: Data<App>, job_or_run: JobOrRun, query: Query<CheckpointQuery>) -> HttpResponse {
    export::checkpoints(app, job_or_run, *query)
}

#[derive(Template, WebTemplate)]
#[template(path = "history/batch.html")]
struct BatchPage {
    context: PageContext,
    run: Run,
    batch: Checkpoint,
}

async fn show(app: Data<App>, context: PageContext, id: Path<BatchId>) -> Result<BatchPage, Problem> {
    let batch =
        app.store.checkpoints().get(*id).await?.ok_or_else(|| Problem::not_found(format!("there is no batch {id}")))?;
    Ok(BatchPage { context, run: app.run(batch.run_id).await?, batch })
}

impl BatchState {
    pub(in crate::web) fn label(self) -> &'static str {
        match self {
            Self::Discovered => "Discovered",
            Self::Copied => "Copied",
            Self::Completed => "Completed",
            Self::Dropped => "Empty",
        }
    }
}

impl Checkpoint {
    pub(in crate::web) fn tone(&self) -> Tone {
        match self.state {
            BatchState::Completed => Tone::Good,
            BatchState::Discovered | BatchState::Copied => Tone::Active,
            BatchState::Dropped => Tone::Plain,
        }
    }
}
