use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::binding::{binding_columns, join_binding};
use super::sources::Source;
use super::stored::stored_as_text;
use super::{Binding, Json, Moment, Progress, Store};
use crate::config::Mode;
use crate::mysql;

pub type RunId = i64;

/// A run whose heartbeat is older than this is hung or dead.
const STALE_AFTER_MS: i64 = 10_000;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunState {
    Queued,
    /// At work, or waiting for something that [`Run::reason`] names.
    Running,
    Paused,
    Stopped,
    Failed,
    Done,
}

impl RunState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Stopped | Self::Failed | Self::Done)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Terminal,
    Dashboard,
    Api,
    Schedule,
}

/// What people ask of a run. It obeys between batches.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Wanted {
    #[default]
    Run,
    Pause,
    Stop,
}

stored_as_text!(RunState, Origin, Wanted);

/// Settings that replace the job's own for the rest of one run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pace {
    pub batch_size: Option<usize>,
    pub sleep_seconds: Option<f64>,
    pub max_rows_per_second: Option<u64>,
    pub workers: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RunOptions {
    pub force_triggers: bool,
    pub skip_verify: bool,
    pub skip_preflight: bool,
    /// A restore also takes rows that have changed in the archive since they were verified.
    pub accept_changed: bool,
    /// What a restore takes.
    pub restore: Option<RestoreSelection>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestoreSelection {
    /// Root keys, as the ledger writes them.
    Keys(Vec<String>),
    /// The roots that a run moved.
    Run(RunId),
    /// A condition on the archive's root table.
    Where(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Run {
    pub id: RunId,
    #[serde(skip)]
    pub job_id: i64,
    pub job: String,
    pub pass_id: Option<i64>,
    pub plan_id: Option<i64>,
    pub mode: Mode,
    pub state: RunState,
    pub origin: Origin,
    pub requested_by: String,
    #[serde(skip)]
    pub job_fingerprint: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub binding: Binding,
    pub options: Json<RunOptions>,
    pub wanted: Wanted,
    pub pace: Json<Pace>,
    /// Why it waits, or why it ended.
    pub reason: Option<String>,
    pub exit_code: Option<i8>,
    /// Its process died or shut down before the end.
    pub interrupted: bool,
    pub progress: Json<Progress>,
    pub host: Option<String>,
    pub pid: Option<i64>,
    #[serde(skip)]
    pub token: Option<String>,
    pub created_at: Moment,
    pub started_at: Option<Moment>,
    pub ended_at: Option<Moment>,
    /// By the tracking server's clock, when this was read.
    pub heartbeat_age_ms: Option<i64>,
}

impl Run {
    /// Selects every field, from `rowferry_run r` and `archiver_job j`. Append WHERE and ORDER BY.
    pub(super) const SELECT: &str = concat!(
        "SELECT r.id, r.job_id, j.job_name AS job, r.pass_id, r.plan_id, r.mode, r.state, \
        r.origin, r.requested_by, r.job_fingerprint, r.options, r.wanted, IFNULL(r.pace, '{}') AS pace, r.reason, \
        r.exit_code, r.interrupted, IFNULL(r.progress, '{}') AS progress, r.host, r.pid, r.token, r.created_at, \
        r.started_at, r.ended_at, TIMESTAMPDIFF(MICROSECOND, r.heartbeat_at, NOW(3)) DIV 1000 AS heartbeat_age_ms, ",
        binding_columns!(),
        " FROM rowferry_run r STRAIGHT_JOIN archiver_job j ON j.id = r.job_id",
        join_binding!("run", "r.id")
    );

    /// The exit code of a restore that has finished, and has left something that was asked for.
    pub const INCOMPLETE: u8 = 7;

    /// How the reason of a running run begins if it moves all the same.
    pub const SLOWED: &str = "slowed down: ";

    /// Why a running run starts no batch.
    pub fn waits_for(&self) -> Option<&str> {
        self.reason.as_deref().filter(|reason| self.state == RunState::Running && !reason.starts_with(Self::SLOWED))
    }

    pub fn is_incomplete(&self) -> bool {
        self.exit_code == Some(Self::INCOMPLETE.cast_signed())
    }

    /// Whether it claims to be at work, but has given no sign of life for some time.
    pub fn is_stale(&self) -> bool {
        matches!(self.state, RunState::Running | RunState::Paused)
            && self.heartbeat_age_ms.is_some_and(|age| age > STALE_AFTER_MS)
    }
}

impl Store {
    pub async fn run(&self, id: RunId) -> mysql::Result<Option<Run>> {
        let sql = format!("{} WHERE r.id = ?", Run::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(id).fetch_optional(&self.pool).await?)
    }

    /// The highest selected root key up to which all is done.
    pub async fn position(&self, job: &str) -> mysql::Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT last_processed_root_pk_id FROM archiver_job WHERE job_name = ?");
        Ok(select.bind(job).fetch_optional(&self.pool).await?.flatten())
    }

    pub async fn latest_run(&self, job: &str) -> mysql::Result<Option<Run>> {
        let sql = format!(
            "{} WHERE r.id = (SELECT MAX(id) FROM rowferry_run WHERE job_id = (SELECT id FROM archiver_job WHERE job_name = ?))",
            Run::SELECT
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(job).fetch_optional(&self.pool).await?)
    }

    pub async fn latest_run_on(&self, job: &str, source: &Source) -> mysql::Result<Option<Run>> {
        let sql = format!(
            "{} WHERE r.job_id = (SELECT id FROM archiver_job WHERE job_name = ?) AND bound_source.source_id = ? \
             ORDER BY r.id DESC LIMIT 1",
            Run::SELECT
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(job).bind(&source.source_id).fetch_optional(&self.pool).await?)
    }
}
