//! Describes a plan's state for the dashboard.

use itertools::Itertools;

use super::run_status::{Status, Tone};
use crate::plan::Rule;
use crate::store::plans::{Plan, PlanState, PlanTable};
use crate::store::{Run, RunState};
use crate::wording::pluralize;

impl Plan {
    /// For a plan whose run may be in progress, use [`Self::status_given`].
    pub(super) fn status(&self) -> Status {
        let status = |label, tone, headline: &str, advice: &str| Status {
            label,
            tone,
            headline: headline.into(),
            advice: advice.into(),
        };
        let (reason, approvers) = (self.reason.as_deref().unwrap_or_default(), self.approvers());
        match self.state {
            PlanState::Building if self.heartbeat_at.is_none() => {
                status("Building", Tone::Active, "Waiting for an executor whose config has this job", "")
            }
            PlanState::Building => status("Building", Tone::Active, "Counting the rows, without locking them", ""),
            PlanState::InReview if self.failing_checks > 0 => {
                let failing = format!(
                    "This plan cannot be approved because of {}",
                    pluralize(self.failing_checks.into(), "failing check")
                );
                status("Blocked", Tone::Warn, &failing, "Fix the errors below, then propose a new plan.")
            }
            PlanState::InReview => {
                let missing = u64::from(self.approvals_needed).saturating_sub(self.approvals.len() as u64);
                let advice = if self.started_at.is_some() {
                    "Its run has started, and cannot continue until the plan is approved again."
                } else {
                    ""
                };
                let noun = if self.approvals.is_empty() { "approval" } else { "more approval" };
                status("In review", Tone::Warn, &format!("This plan needs {}", pluralize(missing, noun)), advice)
            }
            PlanState::Approved if approvers.is_empty() => {
                status("Approved", Tone::Good, "This plan needs no approval", "")
            }
            PlanState::Approved => status("Approved", Tone::Good, &format!("Approved by {approvers}"), ""),
            PlanState::Rejected if self.started_at.is_some() => {
                status("Rejected", Tone::Warn, reason, PARTLY_DELETED_ADVICE)
            }
            PlanState::Rejected => status("Rejected", Tone::Plain, reason, NOTHING_DELETED_ADVICE),
            PlanState::Stale => status("Stale", Tone::Plain, reason, NOTHING_DELETED_ADVICE),
            PlanState::Failed => status("Failed", Tone::Bad, reason, NOTHING_DELETED_ADVICE),
            PlanState::Used if self.is_finished => status("Finished", Tone::Plain, "This plan's run has finished", ""),
            PlanState::Used if self.queued_run.is_some() => {
                status("Queued", Tone::Active, "This plan's run is queued", "")
            }
            PlanState::Used => status("Stopped", Tone::Warn, "This plan's run stopped before it finished", ""),
        }
    }

    /// Like [`Self::status`], but tells a run that is in progress from one that stopped, which a plan does not record.
    pub(super) fn status_given(&self, active_runs: &[Run]) -> Status {
        let is_running = |run: &Run| run.plan_id == Some(self.id) && run.state != RunState::Queued;
        if self.state == PlanState::Used && !self.is_finished && active_runs.iter().any(is_running) {
            let headline = "This plan's run is in progress".to_owned();
            return Status { label: "Running", tone: Tone::Active, headline, advice: String::new() };
        }
        self.status()
    }

    pub(super) fn related_rows(&self) -> u64 {
        self.rows.saturating_sub(self.roots)
    }

    pub(super) fn approvers(&self) -> String {
        self.approvals.iter().map(|approval| &approval.by).join(", ")
    }

    pub(super) fn age_ms(&self) -> i64 {
        1000 * self.read_at.0.duration_since(self.created_at.0).as_secs()
    }

    pub(super) fn cutoff(&self) -> Option<crate::store::UtcTime> {
        jiff::Timestamp::from_microsecond(self.clock?).ok().map(crate::store::UtcTime)
    }
}

impl PlanState {
    /// The state's name in the filter menu.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Building => "Building",
            Self::InReview => "In review or blocked",
            Self::Approved => "Approved",
            Self::Rejected => "Rejected",
            Self::Stale => "Stale",
            Self::Used => "Queued, running, stopped or finished",
            Self::Failed => "Failed",
        }
    }
}

impl PlanTable {
    /// The share of the table that the plan deletes. Rounding never turns it into 0% or 100%.
    pub(super) fn share(&self) -> String {
        let about = if self.total_is_estimate { "≈ " } else { "" };
        match self.percent() {
            _ if self.rows == 0 => "0%".to_owned(),
            0 => "< 1%".to_owned(),
            percent => format!("{about}{percent}%"),
        }
    }

    pub(super) fn percent(&self) -> u64 {
        (100 * self.rows).checked_div(self.total).unwrap_or(0)
    }
}

impl Rule {
    pub(super) fn lifetime_hours(&self) -> f64 {
        self.lifetime_ms as f64 / 3_600_000.0
    }
}

const NOTHING_DELETED_ADVICE: &str = "Nothing was deleted under this plan. To continue, propose a new plan.";
const PARTLY_DELETED_ADVICE: &str = "Its run had started, and cannot continue. The Record tab shows what was deleted.";
