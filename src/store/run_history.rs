//! Lists of runs, and what happened in each.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::page::and;
use super::{EventKind, Moment, Page, Run, RunId, RunState, Slice, Store};
use crate::config::Mode;
use crate::mysql;

#[derive(Debug, Clone, Copy, Default)]
pub struct RunFilter<'a> {
    pub job: Option<&'a str>,
    pub state: Option<RunState>,
    pub mode: Option<Mode>,
}

/// Whose history is meant: a job's, or that of one of its runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    pub job_id: i64,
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
    pub at: Moment,
}

/// A root that stays in the source although the filter selects it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct HeldRoot {
    pub id: i64,
    pub root_key: String,
    pub reason: String,
}

impl Store {
    pub async fn runs(&self, filter: RunFilter<'_>, slice: Slice) -> mysql::Result<Page<Run>> {
        let mut select = QueryBuilder::new(format!("{} WHERE TRUE", Run::SELECT));
        if let Some(job) = filter.job {
            let Some(job_id) = self.job_id(job).await? else { return Ok(Page::default()) };
            and(&mut select, "r.job_id =", Some(job_id));
        }
        and(&mut select, "r.state =", filter.state);
        and(&mut select, "r.mode =", filter.mode);
        self.page(select, "r.id", slice).await
    }

    /// The runs that have not ended, oldest first.
    pub async fn unended_runs(&self) -> mysql::Result<Vec<Run>> {
        let sql = format!("{} WHERE r.state IN ('queued', 'running', 'paused') ORDER BY r.id", Run::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.pool).await?)
    }

    /// The run that has a job, or is next in line for it. One that has gone silent does not count.
    pub async fn busy_run(&self, job: &str) -> mysql::Result<Option<Run>> {
        Ok(self.unended_runs().await?.into_iter().find(|run| run.job == job && !run.is_stale()))
    }

    /// The newest run of every job that has one, by the job's name.
    pub async fn latest_runs(&self) -> mysql::Result<HashMap<String, Run>> {
        let newest = "SELECT MAX(id) AS id FROM rowferry_run GROUP BY job_id";
        let sql = format!("{} JOIN ({newest}) newest ON newest.id = r.id", Run::SELECT);
        let runs: Vec<Run> = sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.pool).await?;
        Ok(runs.into_iter().map(|run| (run.job.clone(), run)).collect())
    }

    pub async fn run_by_request(&self, request_key: &str) -> mysql::Result<Option<Run>> {
        let sql = format!("{} WHERE r.request_key = ?", Run::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(request_key).fetch_optional(&self.pool).await?)
    }

    /// The runs that worked on one pass.
    pub async fn runs_of_pass(&self, pass_id: i64, slice: Slice) -> mysql::Result<Page<Run>> {
        let mut select = QueryBuilder::new(format!("{} WHERE r.pass_id = ", Run::SELECT));
        select.push_bind(pass_id);
        self.page(select, "r.id", slice).await
    }

    /// The next run that worked on the same pass.
    pub async fn successor(&self, run: &Run) -> mysql::Result<Option<RunId>> {
        let select = sqlx::query_scalar("SELECT MIN(id) FROM rowferry_run WHERE pass_id = ? AND id > ?");
        Ok(select.bind(run.pass_id).bind(run.id).fetch_one(&self.pool).await?)
    }

    pub async fn events(&self, scope: Scope, slice: Slice) -> mysql::Result<Page<Event>> {
        let index = if scope.run_id.is_some() { "by_run" } else { "by_job" };
        let mut select = QueryBuilder::new(format!(
            "SELECT id, run_id, kind, message, at FROM rowferry_event FORCE INDEX ({index}) WHERE job_id = "
        ));
        select.push_bind(scope.job_id);
        and(&mut select, "run_id =", scope.run_id);
        self.page(select, "id", slice).await
    }

    /// The roots that a run's pass holds back.
    pub async fn held_roots(&self, run: &Run, slice: Slice) -> mysql::Result<Page<HeldRoot>> {
        let Some(pass_id) = run.pass_id else { return Ok(Page::default()) };
        let mut select =
            QueryBuilder::new("SELECT id, root_key, reason FROM rowferry_held FORCE INDEX (by_pass) WHERE pass_id = ");
        select.push_bind(pass_id);
        self.page(select, "id", slice).await
    }
}
