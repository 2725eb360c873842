//! The batches and events of a job or a run.

use actix_web::web::{Data, Json, Path, Query};

use super::{Operation, listing};
use crate::accounts::Role;
use crate::store::RunId;
use crate::store::checkpoints::Checkpoint;
use crate::store::run_history::{Event, HeldRoot};
use crate::web::input::Paging;
use crate::web::owner::Owner;
use crate::web::queries::CheckpointQuery;
use crate::web::{App, Problem, Route};

pub fn routes() -> Vec<Route> {
    let of_batches = |id, summary| Operation::new::<Batches>(id, summary).query::<CheckpointQuery>().query::<Paging>();
    let of_events = |id, summary| Operation::new::<Events>(id, summary).query::<Paging>();
    vec![
        Route::get("/api/v1/jobs/{job}/batches", Role::Viewer, batches)
            .documented(of_batches("listJobBatches", "A job's checkpoints")),
        Route::get("/api/v1/runs/{id}/batches", Role::Viewer, batches)
            .documented(of_batches("listRunBatches", "A run's checkpoints")),
        Route::get("/api/v1/jobs/{job}/events", Role::Viewer, events)
            .documented(of_events("listJobEvents", "What happened in a job's runs")),
        Route::get("/api/v1/runs/{id}/events", Role::Viewer, events)
            .documented(of_events("listRunEvents", "What happened in a run")),
        Route::get("/api/v1/runs/{id}/held", Role::Viewer, held).documented(
            Operation::new::<Held>("listHeldRoots", "The roots that its pass holds back").query::<Paging>(),
        ),
    ]
}

listing!(Batches, batches: Checkpoint);

async fn batches(
    app: Data<App>,
    owner: Owner,
    query: Query<CheckpointQuery>,
    paging: Query<Paging>,
) -> Result<Json<Batches>, Problem> {
    Ok(Batches::of(query.read(&app.store, &owner, paging.slice()).await?))
}

listing!(Events, events: Event);

async fn events(app: Data<App>, owner: Owner, paging: Query<Paging>) -> Result<Json<Events>, Problem> {
    Ok(Events::of(owner.events(&app.store, paging.slice()).await?))
}

listing!(Held, held: HeldRoot);

async fn held(app: Data<App>, id: Path<RunId>, paging: Query<Paging>) -> Result<Json<Held>, Problem> {
    Ok(Held::of(app.store.held_roots(&app.run(*id).await?, paging.slice()).await?))
}
