//! The reports of validations that people asked for.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::{Json, Moment, Page, Slice, Store};
use crate::config::{Job, Mode};
use crate::mysql;

const SELECT: &str = "SELECT id, job, job_fingerprint, mode, IF(errors, 'failed', 'passed') AS state, errors, warnings, \
    requested_by, at FROM rowferry_validation";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Validation {
    pub id: i64,
    pub job: String,
    /// The job's fingerprint at that time.
    pub job_fingerprint: String,
    pub mode: Mode,
    /// `passed` or `failed`.
    pub state: String,
    pub errors: u32,
    pub warnings: u32,
    pub requested_by: String,
    pub at: Moment,
}

impl Store {
    pub async fn add_validation(
        &self,
        job: &Job,
        mode: Mode,
        requested_by: &str,
        (errors, warnings): (usize, usize),
        report: &impl Serialize,
    ) -> mysql::Result<i64> {
        let insert = sqlx::query(
            "INSERT INTO rowferry_validation (job, job_fingerprint, mode, requested_by, errors, warnings, report) \
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert.bind(&job.name).bind(job.fingerprint()).bind(mode).bind(requested_by);
        let insert = insert.bind(errors as u64).bind(warnings as u64).bind(Json(report));
        Ok(insert.execute(&self.pool).await?.last_insert_id().cast_signed())
    }

    pub async fn validations(&self, job: &str, slice: Slice) -> mysql::Result<Page<Validation>> {
        let mut select = QueryBuilder::new(format!("{SELECT} WHERE job = "));
        select.push_bind(job);
        self.page(select, "id", slice).await
    }

    /// One validation, with the report that was kept for it.
    pub async fn validation<R>(&self, id: i64) -> mysql::Result<Option<(Validation, R)>>
    where
        R: DeserializeOwned + Send + Unpin,
    {
        let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT} WHERE id = ?"))).bind(id);
        let Some(validation) = select.fetch_optional(&self.pool).await? else { return Ok(None) };
        let select = sqlx::query_scalar("SELECT report FROM rowferry_validation WHERE id = ?").bind(id);
        let Json(report) = select.fetch_one(&self.pool).await?;
        Ok(Some((validation, report)))
    }
}
