use serde::{Deserialize, Serialize};

use crate::config::Mode;
use crate::schema::SchemaFingerprint;
use crate::store::binding::{binding_columns, join_binding};
use crate::store::column_types::stored_as_text;
use crate::store::{Binding, Json, Origin, PlanId, RunId, UtcTime};

/// By how many percent a run may exceed a table's reviewed count. Related rows can be added between review and run.
pub const GROWTH_ALLOWED_PERCENT: u64 = 10;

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
    /// A run of the plan has been queued or started. It may be running, stopped or finished.
    Used,
    Failed,
}

stored_as_text!(PlanState);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Approval {
    pub by: String,
    pub at: UtcTime,
}

/// The servers and table definitions that a plan was built for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Basis {
    pub source: SchemaFingerprint,
    /// The destination server. For a purge it lists no tables, because a purge writes to none.
    pub destination: SchemaFingerprint,
}

/// The rows that a plan deletes from one table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlanTable {
    pub table: String,
    pub rows: u64,
    /// The total length of the rows' values as text.
    pub bytes: u64,
    /// For a purge: how many of the rows have an identical copy in the archive.
    pub copies: Option<u64>,
    /// For a purge: how many of the rows have a copy in the archive that differs from them.
    #[serde(default)]
    pub outdated_copies: u64,
    /// The total number of rows in the table.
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
    /// Whether the plan's run may let DELETE triggers fire.
    pub force_triggers: bool,
    pub author: String,
    pub origin: Origin,
    pub state: PlanState,
    /// Why the plan was rejected, became stale or failed.
    pub reason: Option<String>,
    pub approvals_needed: u32,
    pub approvals: Json<Vec<Approval>>,
    /// The number of rows of the job's table that the plan lists. While the plan is being built, this is the number
    /// found so far.
    #[sqlx(rename = "root_count")]
    pub roots: u64,
    #[sqlx(rename = "row_count")]
    pub rows: u64,
    #[serde(skip)]
    pub part_count: u32,
    pub failing_checks: u32,
    /// The cutoff time, which is the value of `NOW()` in the filter, in microseconds since 1970.
    pub clock: Option<i64>,
    /// The counts for each table, in copy order.
    pub tables: Json<Vec<PlanTable>>,
    pub created_at: UtcTime,
    pub built_at: Option<UtcTime>,
    /// The plan's run must start before this time.
    pub expires_at: Option<UtcTime>,
    /// When the plan's first run started.
    pub started_at: Option<UtcTime>,
    /// The plan's latest run.
    pub run_id: Option<RunId>,
    /// Whether a run of the plan has finished. Until then, a run that was stopped or interrupted can be resumed.
    pub is_finished: bool,
    /// The run of this plan that is waiting for an executor.
    #[serde(skip)]
    pub queued_run: Option<RunId>,
    /// The builder's last heartbeat. It is `None` until an executor claims the plan.
    #[serde(skip)]
    pub heartbeat_at: Option<UtcTime>,
    /// When this row was read, by the tracking server's clock.
    #[serde(skip)]
    pub read_at: UtcTime,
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

    pub fn bytes(&self) -> u64 {
        self.tables.iter().map(|table| table.bytes).sum()
    }

    /// For a purge: how many of its rows have an identical copy in the archive.
    pub fn copies(&self) -> u64 {
        self.tables.iter().filter_map(|table| table.copies).sum()
    }
}
