//! Derives a plan's state, and applies a change of state to the plan's runs.

use std::time::Duration;

use super::Requirement;
use crate::config::Job;
use crate::mysql;
use crate::store::plans::{LockedPlan, Plan, PlanState};
use crate::store::{Origin, PlanId, Store, UtcTime};

/// A builder that has written no heartbeat for this long is considered dead.
const BUILDER_TIMEOUT: Duration = Duration::from_secs(15);

/// Locks a plan so that it can be changed. It drops the approvals of users who are not allowed to approve any more.
pub(super) async fn lock(store: &Store, id: PlanId) -> mysql::Result<Option<LockedPlan<'_>>> {
    let Some(mut locked) = store.plans().lock(id).await? else { return Ok(None) };
    if locked.plan.is_reviewable() && !locked.plan.approvals.is_empty() {
        let reviewers = locked.reviewers().await?;
        locked.plan.approvals.0.retain(|approval| reviewers.contains(&approval.by));
        locked.plan.count_approvals();
    }
    Ok(Some(locked))
}

/// Saves a plan. In the same transaction it withdraws or stops the runs that the plan no longer allows.
pub(super) async fn save(mut locked: LockedPlan<'_>) -> mysql::Result<Plan> {
    let Plan { queued_run, state, started_at, is_finished, .. } = locked.plan;
    let why_not = locked.plan.why_not_runnable();
    if let Some(run) = queued_run.filter(|_| state != PlanState::Used) {
        locked.withdraw_run(run, &format!("Not started: {}.", why_not.as_deref().unwrap_or_default())).await?;
    }
    if let Some(why) = why_not.filter(|_| started_at.is_some() && !is_finished) {
        locked.stop_runs(&why).await?;
    }
    if state == PlanState::Failed {
        locked.delete_root_list().await?;
    }
    locked.commit().await
}

impl Plan {
    /// Whether approvals can still change: the plan is built, is neither rejected nor stale, and has not finished.
    pub fn is_reviewable(&self) -> bool {
        matches!(self.state, PlanState::InReview | PlanState::Approved | PlanState::Used) && !self.is_finished
    }

    /// Whether the plan can be reviewed, and none of its runs has started.
    pub fn is_open(&self) -> bool {
        self.is_reviewable() && self.started_at.is_none()
    }

    /// Whether a run of the plan has started, and the plan can still be run to its end.
    pub fn is_unfinished(&self) -> bool {
        self.started_at.is_some() && self.is_reviewable()
    }

    /// Whether the plan's run starts as soon as it is approved. A plan gets only one run in this way, and none if the
    /// schedule has been removed from the config.
    pub fn starts_on_approval(&self, job: &Job) -> bool {
        let is_scheduled = job.schedule.as_ref().is_some_and(|schedule| schedule.mode == self.mode);
        self.origin == Origin::Schedule && self.run_id.is_none() && is_scheduled
    }

    /// Whether the plan needs exactly one more approval.
    pub fn lacks_one_approval(&self) -> bool {
        self.approvals.len() + 1 == self.approvals_needed as usize
    }

    pub fn is_authored_by(&self, user: &str) -> bool {
        self.origin != Origin::Schedule && self.author == user
    }

    pub fn is_approved_by(&self, user: &str) -> bool {
        self.approvals.iter().any(|approval| approval.by == user)
    }

    /// Whether the plan is waiting for an approval that can be given. An empty plan from a schedule does not count,
    /// because nobody needs it to run.
    pub fn awaits_review(&self) -> bool {
        self.state == PlanState::InReview
            && self.failing_checks == 0
            && (self.roots > 0 || self.origin != Origin::Schedule)
    }

    /// Whether the plan is waiting for an approval that this reviewer can give.
    pub fn awaits(&self, user: &str) -> bool {
        self.awaits_review() && !self.is_authored_by(user) && !self.is_approved_by(user)
    }

    pub(super) fn refresh(&mut self, requirement: Option<Requirement>, change: Option<&str>) {
        if self.state == PlanState::Building {
            if self.heartbeat_at.is_some_and(|at| at.0 + BUILDER_TIMEOUT < self.read_at.0) {
                self.close(PlanState::Failed, "the process that was building the plan exited unexpectedly");
            }
            return;
        } else if self.is_unfinished() {
            return self.count_approvals();
        } else if !self.is_open() {
            return;
        }
        // Requirements only become stricter, so that editing the config can neither approve a plan nor extend its life.
        if let Some((requirement, built_at)) = requirement.zip(self.built_at) {
            self.approvals_needed = self.approvals_needed.max(requirement.approvals);
            self.expires_at = self.expires_at.into_iter().chain([UtcTime(built_at.0 + requirement.lifetime)]).min();
        }
        let expired = self.expires_at.filter(|at| *at <= self.read_at).map(|at| format!("the plan expired at {at}"));
        match change.or(expired.as_deref()) {
            Some(why) => self.close(PlanState::Stale, why),
            None => self.count_approvals(),
        }
    }

    /// Sets the state from the number of approvals. A run that left the queue without starting has not used the plan.
    pub(super) fn count_approvals(&mut self) {
        self.state = match self.queued_run {
            _ if self.failing_checks > 0 || self.approvals.len() < self.approvals_needed as usize => {
                PlanState::InReview
            }
            None if self.started_at.is_none() => PlanState::Approved,
            _ => PlanState::Used,
        };
    }

    pub(super) fn close(&mut self, state: PlanState, reason: &str) {
        (self.state, self.reason) = (state, Some(reason.to_owned()));
    }

    /// Returns the reason why the plan's state does not allow a run to start, if there is one.
    pub fn why_not_runnable(&self) -> Option<String> {
        let (id, reason) = (self.id, self.reason.as_deref().unwrap_or_default());
        Some(match self.state {
            PlanState::Building => format!("plan {id} is still being built"),
            PlanState::InReview if self.failing_checks > 0 => format!("plan {id} has a failing check"),
            PlanState::InReview => {
                format!(
                    "plan {id} has {} of the {} approvals that it needs",
                    self.approvals.len(),
                    self.approvals_needed
                )
            }
            PlanState::Rejected => format!("plan {id} was {reason}"),
            PlanState::Stale => format!("plan {id} is stale because {reason}"),
            PlanState::Failed => format!("plan {id} could not be built: {reason}"),
            PlanState::Used if self.is_finished => format!("plan {id} has already run, and a plan can run only once"),
            PlanState::Approved | PlanState::Used => return None,
        })
    }
}
