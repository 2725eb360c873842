//! The reports of validations that people asked for.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::binding::{RecordKind, bind, binding_columns, join_binding};
use super::sources::IfSilent;
use super::{Binding, Json, Moment, Page, Slice, Store};
use crate::config::{Config, Job, Mode};
use crate::mysql;

const SELECT: &str = concat!(
    "SELECT id, job, job_fingerprint, mode, IF(errors, 'failed', 'passed') AS state, errors, warnings, \
    requested_by, at, ",
    binding_columns!(),
    " FROM rowferry_validation",
    join_binding!("validation", "id")
);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Validation {
    pub id: i64,
    pub job: String,
    /// The job's fingerprint at that time.
    pub job_fingerprint: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub binding: Binding,
    pub mode: Mode,
    /// `passed` or `failed`.
    pub state: String,
    pub errors: u32,
    pub warnings: u32,
    pub requested_by: String,
    pub at: Moment,
}

impl Validation {
    /// Why it says nothing about the job as the config has it now.
    pub fn outdated(&self, config: &Config, job: &Job) -> Option<String> {
        if self.job_fingerprint != job.fingerprint() {
            return Some("the job has been edited since".to_owned());
        } else if !self.binding.is_at(&config.source.endpoint) {
            let (then, now) = (self.binding.source_name(), config.source.endpoint.place());
            return Some(format!("it checked {then}, and the source is now {now}"));
        }
        self.binding.other_archive(config)
    }
}

impl Store {
    pub async fn add_validation(
        &self,
        (config, job): (&Config, &Job),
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
        let source = self.register_source(config, IfSilent::GoByAddress).await?;
        let mut transaction = self.pool.begin().await?;
        let id = insert.execute(&mut *transaction).await?.last_insert_id().cast_signed();
        bind(&mut transaction, (RecordKind::Validation, id), &source, (config, job)).await?;
        transaction.commit().await?;
        Ok(id)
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
