//! Every change of a built plan's state is made under the lock of its row, so that of two requests one sees the other.

use std::time::Duration;

use sqlx::{MySql, Transaction};

use super::{Demand, Plan, PlanId, PlanState};
use crate::mysql;
use crate::store::{Moment, Store};

/// A builder that is silent for this long is dead.
const BUILDER_SILENCE: Duration = Duration::from_secs(15);

/// A plan whose row is locked. Dropping it changes nothing.
pub(super) struct Amendment {
    pub plan: Plan,
    pub transaction: Transaction<'static, MySql>,
}

impl Store {
    pub(super) async fn amend(&self, id: PlanId) -> mysql::Result<Option<Amendment>> {
        let mut transaction = self.pool.begin().await?;
        // A statement of its own, so that the snapshot of the runs is taken after the wait.
        let lock = sqlx::query("SELECT id FROM rowferry_plan WHERE id = ? FOR UPDATE");
        lock.bind(id).fetch_optional(&mut *transaction).await?;
        let Some(mut plan) = Plan::read(&mut transaction, id).await? else { return Ok(None) };
        // An approval counts for as long as its giver may approve.
        if plan.takes_verdicts() && !plan.approvals.is_empty() {
            let reviewers = self.reviewers(&mut transaction).await?;
            plan.approvals.0.retain(|approval| reviewers.contains(&approval.by));
            plan.count_approvals();
        }
        Ok(Some(Amendment { plan, transaction }))
    }

    /// Takes back the approvals of those who are disabled or no longer reviewers, and stops the runs that needed them.
    pub async fn recount_approvals(&self) -> mysql::Result<()> {
        for plan in self.standing_plans().await?.iter().filter(|plan| !plan.approvals.is_empty()) {
            if let Some(amendment) = self.amend(plan.id).await? {
                amendment.commit().await?;
            }
        }
        Ok(())
    }

    /// Writes down what time, a stricter rule or the `change` under it has made of a plan.
    pub async fn refresh_plan(&self, plan: Plan, demand: Option<Demand>, change: Option<&str>) -> mysql::Result<Plan> {
        let mut refreshed = plan.clone();
        refreshed.refresh(demand, change);
        if refreshed == plan {
            return Ok(plan);
        }
        let Some(mut amendment) = self.amend(plan.id).await? else { return Ok(plan) };
        amendment.plan.refresh(demand, change);
        amendment.commit().await
    }
}

impl Amendment {
    pub async fn commit(self) -> mysql::Result<Plan> {
        let Self { plan, mut transaction } = self;
        let update = sqlx::query(
            "UPDATE rowferry_plan SET state = ?, reason = LEFT(?, 8000), approvals_needed = ?, approvals = ?, \
             expires_at = ?, started_at = ? WHERE id = ?",
        );
        let update = update.bind(plan.state).bind(&plan.reason).bind(plan.approvals_needed).bind(&plan.approvals);
        update.bind(plan.expires_at).bind(plan.started_at).bind(plan.id).execute(&mut *transaction).await?;
        if let Some(run) = plan.queued_run.filter(|_| plan.state != PlanState::Used) {
            let reason = format!("Not started: {}.", plan.obstacle().unwrap_or_default());
            crate::store::control::withdraw(&mut transaction, run, &reason).await?;
        }
        if let Some(why) = plan.obstacle().filter(|_| plan.started_at.is_some() && !plan.is_finished) {
            crate::store::control::stop_runs_of_plan(&mut transaction, plan.id, &why).await?;
        }
        if plan.state == PlanState::Failed {
            crate::store::root_list::forget_plan(&mut transaction, plan.id).await?;
        }
        transaction.commit().await?;
        Ok(plan)
    }
}

impl Plan {
    pub(super) fn refresh(&mut self, demand: Option<Demand>, change: Option<&str>) {
        if self.state == PlanState::Building {
            if self.heartbeat_at.is_some_and(|at| at.0 + BUILDER_SILENCE < self.read_at.0) {
                self.close(PlanState::Failed, "the process that was building it ended without notice");
            }
            return;
        } else if self.is_unfinished() {
            return self.count_approvals();
        } else if !self.is_open() {
            return;
        }
        // A demand only ever grows: an edit of the config must not approve a plan, or keep it alive.
        if let Some((demand, built_at)) = demand.zip(self.built_at) {
            self.approvals_needed = self.approvals_needed.max(demand.approvals);
            self.expires_at = self.expires_at.into_iter().chain([Moment(built_at.0 + demand.lifetime)]).min();
        }
        let expired = self.expires_at.filter(|at| *at <= self.read_at).map(|at| format!("it expired at {at}"));
        match change.or(expired.as_deref()) {
            Some(why) => self.close(PlanState::Stale, why),
            None => self.count_approvals(),
        }
    }

    /// A run that left the queue without starting has not used the plan.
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

    /// Why its state lets no run of it start.
    pub fn obstacle(&self) -> Option<String> {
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
            PlanState::Stale => format!("plan {id} is stale, since {reason}"),
            PlanState::Failed => format!("plan {id} was not built: {reason}"),
            PlanState::Used if self.is_finished => format!("plan {id} has been used, and a plan runs only once"),
            PlanState::Approved | PlanState::Used => return None,
        })
    }
}
