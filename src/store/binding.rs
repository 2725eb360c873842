//! A binding records which source and which archive a run, a pass, a plan or a validation belongs to.

use serde::Serialize;

use super::column_types::stored_as_text;
use super::pool::stored_archive;
use super::sources::{Source, client_host};
use super::{PassId, PlanId, RunId};
use crate::config::{Config, Job, VerificationLevel};
use crate::mysql::{self, Connection, Endpoint};

stored_as_text!(VerificationLevel);

/// A job, together with its config and the source that it runs on.
#[derive(Clone, Copy)]
pub struct JobOnSource<'a> {
    pub config: &'a Config,
    pub job: &'a Job,
    pub source: &'a Source,
}

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Record {
    Run(RunId),
    Pass(PassId),
    Plan(PlanId),
    Validation(i64),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Binding {
    /// The source's address and schema. It is null for a record from an older version that has not been matched with a
    /// config yet.
    pub source: Option<String>,
    pub archive_schema: String,
    /// The weakest verification method that is allowed.
    pub verification: VerificationLevel,
    #[serde(skip)]
    pub source_id: Option<String>,
    #[serde(skip)]
    client_host: Option<String>,
}

/// The columns of a [`Binding`], from the tables that [`join_binding`] adds.
macro_rules! binding_columns {
    () => {
        "CONCAT(bound_source.address, '/', bound_source.source_schema) AS source, bound_source.source_id, \
         bound_source.client_host, IFNULL(bound.verification, 'none') AS verification, \
         IF(bound.archive_schema <> '', bound.archive_schema, CONVERT(DATABASE() USING utf8mb4)) AS archive_schema"
    };
}

/// Expands to the joins that add a record's binding, given the kind of the record and the column that has its id.
macro_rules! join_binding {
    ($kind:literal, $id:literal) => {
        concat!(
            " LEFT JOIN rowferry_binding bound ON bound.kind = '",
            $kind,
            "' AND bound.record_id = ",
            $id,
            " LEFT JOIN rowferry_source bound_source ON bound_source.server_id = bound.server_id"
        )
    };
}
pub(super) use {binding_columns, join_binding};

impl Binding {
    /// Whether the record belongs to this source. A record that no config has claimed belongs to every source.
    pub fn is_for(&self, source: &Source) -> bool {
        self.source_id.as_ref().is_none_or(|id| *id == source.source_id)
    }

    /// Whether the record was created for this address and schema.
    pub fn is_at(&self, source: &Endpoint) -> bool {
        self.source == Some(source.location()) && self.client_host == Some(client_host(source))
    }

    /// The name of the source, for use in messages.
    pub fn source_name(&self) -> &str {
        self.source.as_deref().unwrap_or("an unknown source")
    }

    /// Returns a message if the job's verification is weaker than the record allows.
    pub fn weaker_verification(&self, job: &Job) -> Option<String> {
        let (now, then) = (job.verification.level(), self.verification);
        (now < then).then(|| format!("{then} verification is required, but the verification would now be {now}"))
    }

    /// Returns a message if the config uses another archive schema than the record does.
    pub fn other_archive(&self, config: &Config) -> Option<String> {
        let (now, then) = (config.archive_schema(), &self.archive_schema);
        (now != then).then(|| format!("the archive schema changed from {then} to {now}"))
    }
}

/// Stores a record's binding. If the record already has one, only its server is updated.
pub(super) async fn bind(connection: &mut Connection, record: Record, subject: JobOnSource<'_>) -> mysql::Result<()> {
    let JobOnSource { config, job, source } = subject;
    let (Record::Run(RunId(id)) | Record::Pass(PassId(id)) | Record::Plan(PlanId(id)) | Record::Validation(id)) =
        record;
    let insert = sqlx::query(
        "INSERT INTO rowferry_binding (kind, record_id, server_id, archive_schema, verification) VALUES (?, ?, ?, ?, ?) \
         ON DUPLICATE KEY UPDATE server_id = ?",
    );
    let insert = insert.bind(record.to_string()).bind(id).bind(&source.server_id).bind(stored_archive(config));
    insert.bind(job.verification.level()).bind(&source.server_id).execute(connection).await?;
    Ok(())
}
