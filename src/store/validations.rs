//! The stored reports of validations that users requested.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::binding::{Record, bind, binding_columns, join_binding};
use super::pool::store_part;
use super::{Binding, JobOnSource, Json, Page, PageRequest, UtcTime};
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
    /// The job's fingerprint at the time of the validation.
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
    pub at: UtcTime,
}

impl Validation {
    /// Returns the reason why this validation does not apply to the job in the current config, if there is one.
    pub fn outdated(&self, config: &Config, job: &Job) -> Option<String> {
        if self.job_fingerprint != job.fingerprint() {
            return Some("the job was edited after the last validation".to_owned());
        } else if !self.binding.is_at(&config.source.endpoint) {
            let (then, now) = (self.binding.source_name(), config.source.endpoint.location());
            return Some(format!("the last validation checked {then}, but the source is now {now}"));
        }
        self.binding.other_archive(config)
    }
}

/// The outcome of a validation, to be stored.
pub struct NewValidation<'a, R> {
    pub mode: Mode,
    pub requested_by: &'a str,
    pub errors: usize,
    pub warnings: usize,
    pub report: &'a R,
}

store_part! {
    /// The stored validation reports.
    Validations, validations
}

impl Validations<'_> {
    pub async fn add<R: Serialize>(self, subject: JobOnSource<'_>, new: NewValidation<'_, R>) -> mysql::Result<i64> {
        let add = async |connection: &mut mysql::Connection| {
            let insert = sqlx::query(
                "INSERT INTO rowferry_validation (job, job_fingerprint, mode, requested_by, errors, warnings, report) \
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
            );
            let insert = insert.bind(&subject.job.name).bind(subject.job.fingerprint()).bind(new.mode);
            let insert = insert.bind(new.requested_by).bind(new.errors as u64).bind(new.warnings as u64);
            let id = insert.bind(Json(new.report)).execute(&mut *connection).await?.last_insert_id().cast_signed();
            bind(connection, Record::Validation(id), subject).await.map(|()| id)
        };
        self.store.transaction(add).await
    }

    pub async fn list(self, job: &str, page: PageRequest) -> mysql::Result<Page<Validation>> {
        let mut select = QueryBuilder::new(format!("{SELECT} WHERE job = "));
        select.push_bind(job);
        self.store.page(select, "id", page).await
    }

    /// Returns one validation with its stored report.
    pub async fn get<R>(self, id: i64) -> mysql::Result<Option<(Validation, R)>>
    where
        R: DeserializeOwned + Send + Unpin,
    {
        let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT} WHERE id = ?"))).bind(id);
        let Some(validation) = select.fetch_optional(&self.store.pool).await? else { return Ok(None) };
        let select = sqlx::query_scalar("SELECT report FROM rowferry_validation WHERE id = ?").bind(id);
        let Json(report) = select.fetch_one(&self.store.pool).await?;
        Ok(Some((validation, report)))
    }
}
