use serde::{Deserialize, Serialize};

use super::Progress;
use crate::config::Mode;
use crate::exit_code::ExitCode;
use crate::store::binding::{binding_columns, join_binding};
use crate::store::column_types::stored_as_text;
use crate::store::{Binding, JobId, Json, Origin, PassId, PlanId, RunId, UtcTime};

/// A run whose heartbeat is older than this is considered hung or dead.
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
    /// The run is working, or is waiting for something that its `reason` names.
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

/// The state that users have requested for a run. The run switches to it between batches.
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
pub enum RequestedState {
    #[default]
    Run,
    Pause,
    Stop,
}

stored_as_text!(RunState, RequestedState);

/// Why a run is not going at full speed. Its text is what `rowferry_run.reason` and the API show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delay {
    /// No batch starts until this reason is gone.
    Waiting(String),
    /// Batches still start, but less often.
    Slowed(String),
}

impl Delay {
    const SLOWED: &str = "slowed down: ";

    fn from_stored(text: &str) -> Self {
        text.strip_prefix(Self::SLOWED)
            .map_or_else(|| Self::Waiting(text.to_owned()), |why| Self::Slowed(why.to_owned()))
    }
}

impl std::fmt::Display for Delay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Waiting(why) => f.write_str(why),
            Self::Slowed(why) => write!(f, "{}{why}", Self::SLOWED),
        }
    }
}

/// Speed limits that override the job's settings for the rest of one run.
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
    /// Whether a restore includes rows that have changed in the archive since they were verified.
    pub accept_changed: bool,
    /// Which rows a restore selects.
    pub restore: Option<RestoreSelection>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestoreSelection {
    /// Keys of the job's table, written as in the batch history.
    Keys(Vec<String>),
    /// The rows that a run moved.
    Run(RunId),
    /// An SQL condition on the job's table in the archive.
    Where(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Run {
    pub id: RunId,
    #[serde(skip)]
    pub job_id: JobId,
    pub job: String,
    /// The scan that the run works on. A run that resumes another has the same one.
    pub pass_id: Option<PassId>,
    pub plan_id: Option<PlanId>,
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
    pub wanted: RequestedState,
    pub pace: Json<Pace>,
    /// Why the run is waiting, or why it ended.
    pub reason: Option<String>,
    pub exit_code: Option<ExitCode>,
    /// Whether the run's process died or was shut down before the run finished.
    pub interrupted: bool,
    pub progress: Json<Progress>,
    pub host: Option<String>,
    pub pid: Option<i64>,
    #[serde(skip)]
    pub token: Option<String>,
    pub created_at: UtcTime,
    pub started_at: Option<UtcTime>,
    pub ended_at: Option<UtcTime>,
    /// The age of the run's last heartbeat when this was read, by the clock of the server that has the tracking tables.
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

    /// Why the run is waiting or slowed down, if it is running.
    pub fn delay(&self) -> Option<Delay> {
        self.reason.as_deref().filter(|_| self.state == RunState::Running).map(Delay::from_stored)
    }

    /// Why the run is not starting any batches, although its state is `running`.
    pub fn waits_for(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| matches!(self.delay(), Some(Delay::Waiting(_))))
    }

    pub fn is_incomplete(&self) -> bool {
        self.exit_code == Some(ExitCode::Incomplete)
    }

    /// Whether the run is recorded as running or paused, but has no recent heartbeat.
    pub fn is_stale(&self) -> bool {
        matches!(self.state, RunState::Running | RunState::Paused)
            && self.heartbeat_age_ms.is_some_and(|age| age > STALE_AFTER_MS)
    }
}
