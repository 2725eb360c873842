//! Lists batches for display. Reading a page costs the same even if there are millions of batches.

use serde::Serialize;
use sqlx::QueryBuilder;

use super::{BatchState, BatchTable, Timings};
use crate::config::Mode;
use crate::mysql;
use crate::store::page::and;
use crate::store::pool::store_part;
use crate::store::runs::Scope;
use crate::store::{BatchId, JobId, Json, Page, PageRequest, PassId, RunId, UtcTime};

/// A batch, without the list of its keys.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Checkpoint {
    pub id: BatchId,
    pub pass_id: PassId,
    /// The run that last worked on the batch.
    pub run_id: RunId,
    pub mode: Mode,
    pub state: BatchState,
    pub first_key: String,
    pub last_key: String,
    pub root_count: i32,
    pub row_count: i64,
    pub byte_count: i64,
    /// The SHA-256 hash of the checksums of the batch's tables.
    pub digest: Option<String>,
    pub timings: Json<Timings>,
    pub tables: Json<Vec<BatchTable>>,
    pub created_at: UtcTime,
    pub completed_at: Option<UtcTime>,
}

const SELECT: &str = "SELECT id, pass_id, run_id, mode, state, first_key, last_key, root_count, row_count, byte_count, \
    digest, IFNULL(timings, '{}') AS timings, IFNULL(tables, '[]') AS tables, created_at, completed_at \
    FROM rowferry_batch";

#[derive(Debug, Clone, Copy, Default)]
pub struct CheckpointFilter {
    pub state: Option<BatchState>,
    /// Selects batches that started at or after this time.
    pub since: Option<UtcTime>,
    /// Selects batches that started before this time.
    pub until: Option<UtcTime>,
}

store_part! {
    /// The batches of jobs and runs, for display.
    Checkpoints, checkpoints
}

impl Checkpoints<'_> {
    pub async fn get(self, id: BatchId) -> mysql::Result<Option<Checkpoint>> {
        let mut select = QueryBuilder::new(format!("{SELECT} WHERE id = "));
        Ok(select.push_bind(id).build_query_as().fetch_optional(&self.store.pool).await?)
    }

    pub async fn list(
        self,
        scope: Scope,
        filter: CheckpointFilter,
        page: PageRequest,
    ) -> mysql::Result<Page<Checkpoint>> {
        // Nearly all batches are completed, so any other state is more selective than the run is.
        let index = match (scope.run_id, filter.state) {
            (Some(_), None | Some(BatchState::Completed)) => "by_run",
            (None, None) => "by_job",
            _ => "by_state",
        };
        let mut select = QueryBuilder::new(format!("{SELECT} FORCE INDEX ({index}) WHERE job_id = "));
        select.push_bind(scope.job_id);
        and(&mut select, "run_id =", scope.run_id);
        and(&mut select, "state =", filter.state);
        if let Some(since) = filter.since {
            and(&mut select, "id >=", Some(self.first_batch_since(scope.job_id, since).await?));
        }
        if let Some(until) = filter.until {
            and(&mut select, "id <", Some(self.first_batch_since(scope.job_id, until).await?));
        }
        self.store.page(select, "id", page).await
    }

    /// Converts a time to a lower bound on batch ids, because every index that lists use ends in the id.
    async fn first_batch_since(self, job_id: JobId, time: UtcTime) -> mysql::Result<BatchId> {
        let select = sqlx::query_scalar(
            "SELECT id FROM rowferry_batch FORCE INDEX (by_time) WHERE job_id = ? AND created_at >= ? \
             ORDER BY created_at, id LIMIT 1",
        );
        Ok(select.bind(job_id).bind(time).fetch_optional(&self.store.pool).await?.unwrap_or(BatchId(i64::MAX)))
    }
}
