//! Reads runs, one at a time and in lists.

use std::collections::HashMap;

use sqlx::{AssertSqlSafe, QueryBuilder};

use super::{Run, RunState};
use crate::config::Mode;
use crate::mysql::{self, Connection};
use crate::store::page::and;
use crate::store::pool::store_part;
use crate::store::sources::Source;
use crate::store::{Page, PageRequest, PassId, PlanId, RunId};

#[derive(Debug, Clone, Copy, Default)]
pub struct RunFilter<'a> {
    pub job: Option<&'a str>,
    pub state: Option<RunState>,
    pub mode: Option<Mode>,
}

store_part! {
    /// Reads runs.
    Runs, runs
}

impl Runs<'_> {
    pub async fn get(self, id: RunId) -> mysql::Result<Option<Run>> {
        let sql = format!("{} WHERE r.id = ?", Run::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(id).fetch_optional(&self.store.pool).await?)
    }

    pub async fn latest(self, job: &str) -> mysql::Result<Option<Run>> {
        let sql = format!(
            "{} WHERE r.id = (SELECT MAX(id) FROM rowferry_run WHERE job_id = (SELECT id FROM archiver_job WHERE job_name = ?))",
            Run::SELECT
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(job).fetch_optional(&self.store.pool).await?)
    }

    pub async fn latest_on(self, job: &str, source: &Source) -> mysql::Result<Option<Run>> {
        let sql = format!(
            "{} WHERE r.job_id = (SELECT id FROM archiver_job WHERE job_name = ?) AND bound_source.source_id = ? \
             ORDER BY r.id DESC LIMIT 1",
            Run::SELECT
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql))
            .bind(job)
            .bind(&source.source_id)
            .fetch_optional(&self.store.pool)
            .await?)
    }

    pub async fn list(self, filter: RunFilter<'_>, page: PageRequest) -> mysql::Result<Page<Run>> {
        let mut select = QueryBuilder::new(format!("{} WHERE TRUE", Run::SELECT));
        if let Some(job) = filter.job {
            let Some(job_id) = self.store.jobs().id(job).await? else { return Ok(Page::default()) };
            and(&mut select, "r.job_id =", Some(job_id));
        }
        and(&mut select, "r.state =", filter.state);
        and(&mut select, "r.mode =", filter.mode);
        self.store.page(select, "r.id", page).await
    }

    /// The runs that have not ended, oldest first.
    pub async fn unended(self) -> mysql::Result<Vec<Run>> {
        let sql = format!("{} WHERE r.state IN ('queued', 'running', 'paused') ORDER BY r.id", Run::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.store.pool).await?)
    }

    /// Returns the job's run that is in progress or next in the queue. A run without a recent heartbeat does not count.
    pub async fn active_or_queued(self, job: &str) -> mysql::Result<Option<Run>> {
        Ok(self.unended().await?.into_iter().find(|run| run.job == job && !run.is_stale()))
    }

    /// The newest run of every job that has one, by the job's name.
    pub async fn latest_of_each_job(self) -> mysql::Result<HashMap<String, Run>> {
        let newest = "SELECT MAX(id) AS id FROM rowferry_run GROUP BY job_id";
        let sql = format!("{} JOIN ({newest}) newest ON newest.id = r.id", Run::SELECT);
        let runs: Vec<Run> = sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.store.pool).await?;
        Ok(runs.into_iter().map(|run| (run.job.clone(), run)).collect())
    }

    pub async fn by_request(self, request_key: &str) -> mysql::Result<Option<Run>> {
        let sql = format!("{} WHERE r.request_key = ?", Run::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(request_key).fetch_optional(&self.store.pool).await?)
    }

    /// The runs that worked on one pass.
    pub async fn of_pass(self, pass_id: PassId, page: PageRequest) -> mysql::Result<Page<Run>> {
        let mut select = QueryBuilder::new(format!("{} WHERE r.pass_id = ", Run::SELECT));
        select.push_bind(pass_id);
        self.store.page(select, "r.id", page).await
    }

    /// The next run that worked on the same pass.
    pub async fn successor(self, run: &Run) -> mysql::Result<Option<RunId>> {
        let select = sqlx::query_scalar("SELECT MIN(id) FROM rowferry_run WHERE pass_id = ? AND id > ?");
        Ok(select.bind(run.pass_id).bind(run.id).fetch_one(&self.store.pool).await?)
    }

    /// Returns the runs that may hold a lock: for each job, the latest run that is recorded as running or paused.
    pub async fn active(self) -> mysql::Result<Vec<Run>> {
        let sql = format!(
            "{} WHERE r.id IN (SELECT MAX(id) FROM rowferry_run WHERE state IN ('running', 'paused') GROUP BY job_id)",
            Run::SELECT
        );
        match sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.store.pool).await.map_err(mysql::Error::from) {
            Err(error) if error.class == mysql::ErrorClass::Missing => Ok(Vec::new()),
            runs => runs,
        }
    }

    /// Returns the plan's runs, oldest first.
    pub async fn of_plan(self, plan: PlanId) -> mysql::Result<Vec<Run>> {
        of_plan(&mut *self.store.connection().await?, plan).await
    }
}

pub(in crate::store) async fn of_plan(connection: &mut Connection, plan: PlanId) -> mysql::Result<Vec<Run>> {
    let sql = format!("{} WHERE r.plan_id = ? ORDER BY r.id", Run::SELECT);
    Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(plan).fetch_all(connection).await?)
}
