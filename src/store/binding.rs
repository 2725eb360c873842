//! Which source and which archive a run, a pass, a plan or a validation is about.

use serde::Serialize;

use super::sources::{Source, client_host};
use super::stored::stored_as_text;
use crate::config::{Check, Config, Job};
use crate::mysql::{self, Connection, Endpoint};

stored_as_text!(Check);

#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum RecordKind {
    Run,
    Pass,
    Plan,
    Validation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Binding {
    /// The source's address and schema. `None` for an old record that no config has claimed.
    pub source: Option<String>,
    pub archive_schema: String,
    /// The weakest verification that it allows.
    pub verification: Check,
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

/// Joins the binding of the record of a kind whose id is in a column.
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
    /// A record that no config has claimed counts as any source's.
    pub fn is_for(&self, source: &Source) -> bool {
        self.source_id.as_ref().is_none_or(|id| *id == source.source_id)
    }

    /// Whether it was made for this address and schema.
    pub fn is_at(&self, source: &Endpoint) -> bool {
        self.source == Some(source.place()) && self.client_host == Some(client_host(source))
    }

    /// The source, for a message.
    pub fn source_name(&self) -> &str {
        self.source.as_deref().unwrap_or("an unknown source")
    }

    /// How the job would now verify less than it allows.
    pub fn weaker_verification(&self, job: &Job) -> Option<String> {
        let (now, then) = (job.verification.check(), self.verification);
        (now < then).then(|| format!("it was made with {then} verification, and the verification would now be {now}"))
    }

    pub fn other_archive(&self, config: &Config) -> Option<String> {
        let (now, then) = (config.archive_schema(), &self.archive_schema);
        (now != then).then(|| format!("the archive schema changed from {then} to {now}"))
    }
}

/// The config's archive as the tracking tables name it. One that shares their schema moves with them.
pub(super) fn stored_archive(config: &Config) -> &str {
    Some(config.archive_schema()).filter(|schema| *schema != config.job_schema).unwrap_or_default()
}

/// Binds a record. One that is bound already only moves on to this server.
pub(super) async fn bind(
    connection: &mut Connection,
    (kind, id): (RecordKind, i64),
    source: &Source,
    (config, job): (&Config, &Job),
) -> mysql::Result<()> {
    let insert = sqlx::query(
        "INSERT INTO rowferry_binding (kind, record_id, server_id, archive_schema, verification) VALUES (?, ?, ?, ?, ?) \
         ON DUPLICATE KEY UPDATE server_id = ?",
    );
    let insert = insert.bind(kind.to_string()).bind(id).bind(&source.server_id).bind(stored_archive(config));
    insert.bind(job.verification.check()).bind(&source.server_id).execute(connection).await?;
    Ok(())
}
