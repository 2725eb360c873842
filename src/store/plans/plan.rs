use serde::{Deserialize, Serialize};

use crate::config::{Job, Mode};
use crate::store::binding::{binding_columns, join_binding};
use crate::store::stored::stored_as_text;
use crate::store::{Binding, Json, Moment, Origin, RunId};

pub type PlanId = i64;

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PlanState {
    Building,
    InReview,
    Approved,
    Rejected,
    Stale,
    /// A run of it has been admitted.
    Used,
    Failed,
}

stored_as_text!(PlanState);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Approval {
    pub by: String,
    pub at: Moment,
}

/// What a plan takes from one table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlanTable {
    pub table: String,
    pub rows: u64,
    /// The length of their values as text.
    pub bytes: u64,
    /// For a purge: how many of the rows have an identical copy in the archive.
    pub copies: Option<u64>,
    /// For a purge: how many of the rows have a copy that differs.
    #[serde(default)]
    pub outdated_copies: u64,
    /// All the rows that the table has.
    pub total: u64,
    /// Whether `total` is the server's estimate, as it is for a large table.
    pub total_is_estimate: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Plan {
    pub id: PlanId,
    pub job: String,
    pub job_fingerprint: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub binding: Binding,
    pub mode: Mode,
    /// Whether its run may let DELETE triggers fire.
    pub force_triggers: bool,
    pub author: String,
    pub origin: Origin,
    pub state: PlanState,
    /// Why it is rejected, stale or failed.
    pub reason: Option<String>,
    pub approvals_needed: u32,
    pub approvals: Json<Vec<Approval>>,
    /// While it is building, those found so far.
    #[sqlx(rename = "root_count")]
    pub roots: u64,
    #[sqlx(rename = "row_count")]
    pub rows: u64,
    #[serde(skip)]
    pub part_count: u32,
    pub failing_checks: u32,
    /// What `NOW()` is in the filter, in microseconds since 1970.
    pub clock: Option<i64>,
    /// In copy order.
    pub tables: Json<Vec<PlanTable>>,
    pub created_at: Moment,
    pub built_at: Option<Moment>,
    /// Its run must start before this.
    pub expires_at: Option<Moment>,
    /// When its first run started.
    pub started_at: Option<Moment>,
    /// Its latest run.
    pub run_id: Option<RunId>,
    /// Whether a run has reached its end. Until then, one that was cut short can be resumed.
    pub is_finished: bool,
    /// A run of it that waits for an executor.
    #[serde(skip)]
    pub queued_run: Option<RunId>,
    /// The last sign of life of its builder. `None` until an executor takes it up.
    #[serde(skip)]
    pub heartbeat_at: Option<Moment>,
    /// By the tracking server's clock.
    #[serde(skip)]
    pub read_at: Moment,
}

impl Plan {
    /// Selects every field from `rowferry_plan p`. Append WHERE and ORDER BY.
    pub(super) const SELECT: &str = concat!(
        "SELECT id, job, job_fingerprint, mode, force_triggers, author, origin, state, reason, \
        approvals_needed, approvals, root_count, row_count, part_count, failing_checks, clock, \
        IFNULL(tables, '[]') AS tables, created_at, built_at, expires_at, started_at, heartbeat_at, NOW(3) AS read_at, \
        (SELECT MAX(r.id) FROM rowferry_run r WHERE r.plan_id = p.id) AS run_id, \
        (SELECT MAX(r.id) FROM rowferry_run r WHERE r.plan_id = p.id AND r.state = 'queued') AS queued_run, \
        EXISTS (SELECT 1 FROM rowferry_run r STRAIGHT_JOIN rowferry_pass s ON s.id = r.pass_id \
          WHERE r.plan_id = p.id AND s.ended_at IS NOT NULL) AS is_finished, ",
        binding_columns!(),
        " FROM rowferry_plan p",
        join_binding!("plan", "p.id")
    );

    /// Whether verdicts on it can still change: it is built, stands, and no run of it has reached the end.
    pub fn takes_verdicts(&self) -> bool {
        matches!(self.state, PlanState::InReview | PlanState::Approved | PlanState::Used) && !self.is_finished
    }

    /// Whether it takes verdicts, and no run of it has started.
    pub fn is_open(&self) -> bool {
        self.takes_verdicts() && self.started_at.is_none()
    }

    /// Whether a run of it started, and may yet reach the end.
    pub fn is_unfinished(&self) -> bool {
        self.started_at.is_some() && self.takes_verdicts()
    }

    /// Whether approvals alone start its run. A plan gets one run this way, and none once the schedule has left the config.
    pub fn starts_by_itself(&self, job: &Job) -> bool {
        let is_scheduled = job.schedule.as_ref().is_some_and(|schedule| schedule.mode == self.mode);
        self.origin == Origin::Schedule && self.run_id.is_none() && is_scheduled
    }

    /// Whether one more approval is all that it lacks.
    pub fn lacks_one_approval(&self) -> bool {
        self.approvals.len() + 1 == self.approvals_needed as usize
    }

    pub fn is_by(&self, user: &str) -> bool {
        self.origin != Origin::Schedule && self.author == user
    }

    pub fn is_approved_by(&self, user: &str) -> bool {
        self.approvals.iter().any(|approval| approval.by == user)
    }

    /// Whether it lacks an approval that somebody could give. Nobody waits for a schedule's plan that takes nothing.
    pub fn awaits_review(&self) -> bool {
        self.state == PlanState::InReview
            && self.failing_checks == 0
            && (self.roots > 0 || self.origin != Origin::Schedule)
    }

    /// Whether this reviewer could give it.
    pub fn awaits(&self, user: &str) -> bool {
        self.awaits_review() && !self.is_by(user) && !self.is_approved_by(user)
    }

    pub fn bytes(&self) -> u64 {
        self.tables.iter().map(|table| table.bytes).sum()
    }

    /// For a purge: how many of its rows have an identical copy in the archive.
    pub fn copies(&self) -> u64 {
        self.tables.iter().filter_map(|table| table.copies).sum()
    }
}
