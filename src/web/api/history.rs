//! The batches and events of a job or a run.

use actix_web::web::{Data, Json, Path, Query};

use super::listing::listing;
use crate::accounts::Role;
use crate::store::RunId;
use crate::store::ledger::{Checkpoint, SkippedEntry};
use crate::store::runs::Event;
use crate::web::input::Paging;
use crate::web::job_or_run::JobOrRun;
use crate::web::openapi_operation::Operation;
use crate::web::queries::CheckpointQuery;
use crate::web::{App, Problem, Route};

pub fn routes() -> Vec<Route> {
    let of_batches = |id, summary| Operation::new::<Batches>(id, summary).query::<CheckpointQuery>().query::<Paging>();
    let of_events = |id, summary| Operation::new::<Events>(id, summary).query::<Paging>();
    vec![
        Route::get("/api/v1/jobs/{job}/batches", Role::Viewer, batches)
            .documented(of_batches("listJobBatches", "List a job's batches")),
        Route::get("/api/v1/runs/{id}/batches", Role::Viewer, batches)
            .documented(of_batches("listRunBatches", "List a run's batches")),
        Route::get("/api/v1/jobs/{job}/events", Role::Viewer, events)
            .documented(of_events("listJobEvents", "List the events of a job's runs")),
        Route::get("/api/v1/runs/{id}/events", Role::Viewer, events)
            .documented(of_events("listRunEvents", "List a run's events")),
        Route::get("/api/v1/runs/{id}/held", Role::Viewer, held).documented(
            Operation::new::<Held>("listHeldRoots", "List the rows that were skipped in a run's table scan")
                .query::<Paging>(),
        ),
    ]
}

listing!(Batches, batches: Checkpoint);

async fn batches(
    app: Data<App>,
    job_or_run: JobOrRun,
    query: Query<CheckpointQuery>,
    paging: Query<Paging>,
) -> Result<Json<Batches>, Problem> {
    Ok(Batches::of(query.read(&app.store, &job_or_run, paging.slice()).await?))
}

listing!(Events, events: Event);

async fn events(app: Data<App>, job_or_run: JobOrRun, paging: Query<Paging>) -> Result<Json<Events>, Problem> {
    Ok(Events::of(job_or_run.events(&app.store, paging.slice()).await?))
}

listing!(Held, held: SkippedEntry);

async fn held(app: Data<App>, id: Path<RunId>, paging: Query<Paging>) -> Result<Json<Held>, Problem> {
    Ok(Held::of(app.store.skipped().list(&app.run(*id).await?, paging.slice()).await?))
}
