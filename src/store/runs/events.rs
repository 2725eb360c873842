//! What happened during a run, for its timeline.

use serde::Serialize;
use sqlx::QueryBuilder;

use super::Run;
use crate::mysql;
use crate::store::column_types::stored_as_text;
use crate::store::page::and;
use crate::store::pool::store_part;
use crate::store::{JobId, Page, PageRequest, RunId, UtcTime};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EventKind {
    Started,
    /// The run resumed a scan that an earlier run did not finish.
    Resumed,
    /// The run's process exited unexpectedly.
    Interrupted,
    /// An unfinished batch was recovered.
    Recovered,
    Retried,
    Waiting,
    Paused,
    Continued,
    /// Someone asked the run to pause, resume or stop, or changed its speed limits.
    Requested,
    Unlocked,
    Stopped,
    Failed,
    Done,
    /// A restore finished, but did not restore everything that was requested.
    Incomplete,
}

stored_as_text!(EventKind);

/// Selects the history of a whole job, or of one of its runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    pub job_id: JobId,
    pub run_id: Option<RunId>,
}

impl From<&Run> for Scope {
    fn from(run: &Run) -> Self {
        Self { job_id: run.job_id, run_id: Some(run.id) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Event {
    pub id: i64,
    pub run_id: RunId,
    pub kind: EventKind,
    pub message: String,
    pub at: UtcTime,
}

store_part! {
    /// The events of runs.
    Events, events
}

impl Events<'_> {
    pub async fn list(self, scope: Scope, page: PageRequest) -> mysql::Result<Page<Event>> {
        let index = if scope.run_id.is_some() { "by_run" } else { "by_job" };
        let mut select = QueryBuilder::new(format!(
            "SELECT id, run_id, kind, message, at FROM rowferry_event FORCE INDEX ({index}) WHERE job_id = "
        ));
        select.push_bind(scope.job_id);
        and(&mut select, "run_id =", scope.run_id);
        self.store.page(select, "id", page).await
    }

    pub async fn add(self, job_id: JobId, run: RunId, kind: EventKind, message: &str) -> mysql::Result<()> {
        mysql::retry_deadlocks(async || add(&mut *self.store.connection().await?, job_id, run, kind, message).await)
            .await
    }
}

pub(in crate::store) async fn add(
    connection: &mut mysql::Connection,
    job_id: JobId,
    run: RunId,
    kind: EventKind,
    message: &str,
) -> mysql::Result<()> {
    let sql = "INSERT INTO rowferry_event (job_id, run_id, kind, message) VALUES (?, ?, ?, LEFT(?, 8000))";
    sqlx::query(sql).bind(job_id).bind(run).bind(kind).bind(message).execute(connection).await?;
    Ok(())
}
