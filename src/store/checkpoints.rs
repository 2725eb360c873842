//! Lists of batches, read so that a million of them cost no more than a page.

use serde::Serialize;
use sqlx::QueryBuilder;

use super::page::and;
use super::run_history::Scope;
use super::{BatchId, BatchState, BatchTable, Json, Moment, Page, RunId, Slice, Store, Timings};
use crate::config::Mode;
use crate::mysql;

/// A batch, without its list of roots.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Checkpoint {
    pub id: BatchId,
    pub pass_id: i64,
    /// The run that worked on it last.
    pub run_id: RunId,
    pub mode: Mode,
    pub state: BatchState,
    pub first_key: String,
    pub last_key: String,
    pub root_count: i32,
    pub row_count: i64,
    pub byte_count: i64,
    /// SHA-256 over the digests of its tables.
    pub digest: Option<String>,
    pub timings: Json<Timings>,
    pub tables: Json<Vec<BatchTable>>,
    pub created_at: Moment,
    pub completed_at: Option<Moment>,
}

const SELECT: &str = "SELECT id, pass_id, run_id, mode, state, first_key, last_key, root_count, row_count, byte_count, \
    digest, IFNULL(timings, '{}') AS timings, IFNULL(tables, '[]') AS tables, created_at, completed_at \
    FROM rowferry_batch";

#[derive(Debug, Clone, Copy, Default)]
pub struct CheckpointFilter {
    pub state: Option<BatchState>,
    /// Begun at this time or later.
    pub since: Option<Moment>,
    /// Begun before this time.
    pub until: Option<Moment>,
}

impl Store {
    pub async fn checkpoint(&self, id: BatchId) -> mysql::Result<Option<Checkpoint>> {
        let mut select = QueryBuilder::new(format!("{SELECT} WHERE id = "));
        Ok(select.push_bind(id).build_query_as().fetch_optional(&self.pool).await?)
    }

    pub async fn checkpoints(
        &self,
        scope: Scope,
        filter: CheckpointFilter,
        slice: Slice,
    ) -> mysql::Result<Page<Checkpoint>> {
        // Nearly all batches are completed, so any other state narrows a list more than its run does.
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
        self.page(select, "id", slice).await
    }

    /// Turns a time into a bound on ids, which every index of a list ends in.
    async fn first_batch_since(&self, job_id: i64, time: Moment) -> mysql::Result<BatchId> {
        let select = sqlx::query_scalar(
            "SELECT id FROM rowferry_batch FORCE INDEX (by_time) WHERE job_id = ? AND created_at >= ? \
             ORDER BY created_at, id LIMIT 1",
        );
        Ok(select.bind(job_id).bind(time).fetch_optional(&self.pool).await?.unwrap_or(BatchId::MAX))
    }
}
