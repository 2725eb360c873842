//! Every batch of a job or a run.

use actix_web::HttpResponse;
use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;
use strum::VariantArray;

use crate::accounts::Role;
use crate::store::checkpoints::Checkpoint;
use crate::store::{BatchId, BatchState, Page, Run};
use crate::web::input::Paging;
use crate::web::owner::Owner;
use crate::web::queries::CheckpointQuery;
use crate::web::standing::Tone;
use crate::web::{App, Frame, Problem, Route, export, filters};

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
    frame: Frame,
    owner: Owner,
    query: CheckpointQuery,
    page: Page<Checkpoint>,
}

async fn list(
    app: Data<App>,
    frame: Frame,
    owner: Owner,
    query: Query<CheckpointQuery>,
    paging: Query<Paging>,
) -> Result<CheckpointsPage, Problem> {
    Ok(CheckpointsPage { page: query.read(&app.store, &owner, paging.slice()).await?, frame, owner, query: *query })
}

async fn download(app: Data<App>, owner: Owner, query: Query<CheckpointQuery>) -> HttpResponse {
    export::checkpoints(app, owner, *query)
}

#[derive(Template, WebTemplate)]
#[template(path = "history/batch.html")]
struct BatchPage {
    frame: Frame,
    run: Run,
    batch: Checkpoint,
}

async fn show(app: Data<App>, frame: Frame, id: Path<BatchId>) -> Result<BatchPage, Problem> {
    let batch =
        app.store.checkpoint(*id).await?.ok_or_else(|| Problem::not_found(format!("there is no batch {id}")))?;
    Ok(BatchPage { frame, run: app.run(batch.run_id).await?, batch })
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
