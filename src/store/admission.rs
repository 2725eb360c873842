//! The one way in for a run, whoever asks for it.

use super::binding::{RecordKind, bind};
use super::plans::{PlanId, Wish};
use super::sources::{IfSilent, Source};
use super::{Json, Origin, RunId, RunOptions, Store};
use crate::config::{Config, Job, Mode};
use crate::mysql;

#[derive(Debug, Clone, PartialEq)]
pub struct RunRequest {
    pub mode: Mode,
    pub origin: Origin,
    pub requested_by: String,
    pub options: RunOptions,
    pub plan_id: Option<i64>,
    /// A request that repeats a key answers with the run that the first one made. At most 64 characters.
    pub request_key: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Database(#[from] mysql::Error),
    /// The review rule asks for a plan, and the run has none.
    #[error("{0}")]
    NeedsPlan(String),
    #[error("there is no plan {0}")]
    NoSuchPlan(PlanId),
    /// Its plan does not allow this run, or not now.
    #[error("{0}")]
    Plan(String),
    /// What was asked for is about another source than the config's.
    #[error("{0}")]
    OtherSource(String),
}

impl Store {
    /// Records a run as queued, if the review rule lets it. An executor takes it from there, unless it comes from a terminal.
    pub async fn admit(&self, config: &Config, job: &Job, request: &RunRequest) -> Result<RunId, Refusal> {
        let source = self.register_source(config, IfSilent::GoByAddress).await?;
        self.admit_for(config, job, &source, request).await
    }

    /// For a caller that has registered the source.
    pub async fn admit_for(
        &self,
        config: &Config,
        job: &Job,
        source: &Source,
        request: &RunRequest,
    ) -> Result<RunId, Refusal> {
        let job_id = self.register_job(job, request.mode).await?;
        let RunRequest { mode, origin, plan_id, .. } = *request;
        let wish = Wish { mode, origin, plan_id, force_triggers: request.options.force_triggers };
        let mut clearance = self.clear(config, job, source, wish).await?;
        if let Some(earlier) = clearance.repeated(request).await? {
            return Ok(earlier);
        }
        let insert = sqlx::query(
            "INSERT INTO rowferry_run \
             (job_id, plan_id, mode, state, origin, requested_by, request_key, job_fingerprint, options) \
             VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
        )
        .bind(job_id)
        .bind(request.plan_id)
        .bind(request.mode)
        .bind(request.origin)
        .bind(&request.requested_by)
        .bind(&request.request_key)
        .bind(job.fingerprint())
        .bind(Json(&request.options));
        let record = async |connection: &mut mysql::Connection| {
            let id = insert.execute(&mut *connection).await?.last_insert_id().cast_signed();
            bind(connection, (RecordKind::Run, id), source, (config, job)).await.map(|()| id)
        };
        let id = match clearance.transaction() {
            Some(transaction) => record(transaction).await?,
            None => {
                let mut transaction = self.pool.begin().await.map_err(mysql::Error::from)?;
                let id = record(&mut transaction).await?;
                transaction.commit().await.map_err(mysql::Error::from)?;
                id
            }
        };
        clearance.commit().await?;
        Ok(id)
    }

    /// The job's id in `archiver_job`, if it has a row there.
    pub async fn job_id(&self, name: &str) -> mysql::Result<Option<i64>> {
        let select = sqlx::query_scalar("SELECT CAST(id AS SIGNED) FROM archiver_job WHERE job_name = ?");
        Ok(select.bind(name).fetch_optional(&self.pool).await?)
    }

    /// The job's id, after giving it a row if it had none.
    pub async fn register_job(&self, job: &Job, mode: Mode) -> mysql::Result<i64> {
        // Looking first keeps the ids dense: an INSERT that meets a duplicate uses one up.
        let select = sqlx::query_as("SELECT CAST(id AS SIGNED), job_name FROM archiver_job WHERE job_name = ?");
        let known: Option<(i64, String)> = select.bind(&job.name).fetch_optional(&self.pool).await?;
        if let Some((id, name)) = known {
            // GoArchive folds names to lower case, in a column that ignores capitals.
            if name != job.name {
                let respell = sqlx::query("UPDATE archiver_job SET job_name = ? WHERE id = ?");
                respell.bind(&job.name).bind(id).execute(&self.pool).await?;
            }
            return Ok(id);
        }
        let insert = sqlx::query(
            "INSERT INTO archiver_job (job_name, root_table, job_type) VALUES (?, ?, ?) \
             ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
        );
        let inserted = insert.bind(&job.name).bind(&job.root_table).bind(mode).execute(&self.pool).await?;
        Ok(inserted.last_insert_id().cast_signed())
    }
}
