//! A plan's state in words.

use itertools::Itertools;

use super::standing::{Standing, Tone};
use crate::store::plans::{Plan, PlanState, PlanTable, Rule};
use crate::wording::with_noun;

impl Plan {
    pub(super) fn standing(&self) -> Standing {
        let standing = |word, tone, headline: &str, advice: &str| Standing {
            word,
            tone,
            headline: headline.into(),
            advice: advice.into(),
        };
        let (reason, approvers) = (self.reason.as_deref().unwrap_or_default(), self.approvers());
        match self.state {
            PlanState::Building if self.heartbeat_at.is_none() => {
                standing("Building", Tone::Active, "Waiting for an executor that has this job", "")
            }
            PlanState::Building => standing("Building", Tone::Active, "Counting the rows, without locks", ""),
            PlanState::InReview if self.failing_checks > 0 => {
                let failing =
                    format!("It cannot be approved, with {}", with_noun(self.failing_checks.into(), "failing check"));
                standing("Blocked", Tone::Warn, &failing, "Put that right, and propose a new plan.")
            }
            PlanState::InReview => {
                let missing = u64::from(self.approvals_needed).saturating_sub(self.approvals.len() as u64);
                let advice =
                    if self.started_at.is_some() { "Its run had started, and cannot go on until then." } else { "" };
                let noun = if self.approvals.is_empty() { "approval" } else { "more approval" };
                standing("In review", Tone::Warn, &format!("It needs {}", with_noun(missing, noun)), advice)
            }
            PlanState::Approved if approvers.is_empty() => standing("Approved", Tone::Good, "It needs no approval", ""),
            PlanState::Approved => standing("Approved", Tone::Good, &format!("Approved by {approvers}"), ""),
            PlanState::Rejected if self.started_at.is_some() => standing("Rejected", Tone::Warn, reason, PARTLY_DONE),
            PlanState::Rejected => standing("Rejected", Tone::Plain, reason, NOTHING_DONE),
            PlanState::Stale => standing("Stale", Tone::Plain, reason, NOTHING_DONE),
            PlanState::Failed => standing("Failed", Tone::Bad, reason, NOTHING_DONE),
            PlanState::Used if self.is_finished => standing("Used", Tone::Plain, "Its run has reached the end", ""),
            PlanState::Used if self.queued_run.is_some() => standing("Used", Tone::Active, "Its run is queued", ""),
            PlanState::Used => standing("Used", Tone::Warn, "Its run has not reached the end", ""),
        }
    }

    pub(super) fn approvers(&self) -> String {
        self.approvals.iter().map(|approval| &approval.by).join(", ")
    }

    pub(super) fn age_ms(&self) -> i64 {
        1000 * self.read_at.0.duration_since(self.created_at.0).as_secs()
    }

    pub(super) fn cutoff(&self) -> Option<crate::store::Moment> {
        jiff::Timestamp::from_microsecond(self.clock?).ok().map(crate::store::Moment)
    }
}

impl PlanTable {
    /// How much of the table goes, in words. Rounding never makes it none or all.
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

const NOTHING_DONE: &str = "Nothing was deleted under it. To go ahead, propose a new plan.";
const PARTLY_DONE: &str = "Its run had started, and cannot go on. The record shows what it deleted.";
