//! Tells of the plans that await review, and queues a schedule's plan once it is approved.

use std::collections::HashSet;

use super::schedules::request;
use crate::config::Config;
use crate::mysql;
use crate::notify::{Courier, Notice};
use crate::store::admission::{Refusal, RunRequest};
use crate::store::plans::{Plan, PlanFilter, PlanId, PlanState};
use crate::store::{Origin, Slice, Store};

/// More than an executor can build between two rounds.
const LATEST_FAILURES: usize = 30;

pub struct Reviews {
    courier: Courier,
    /// The plans that are known to have been told of.
    told: HashSet<PlanId>,
    /// Those whose refusal has been logged.
    refused: HashSet<PlanId>,
}

impl Reviews {
    pub fn new(courier: Courier) -> Self {
        Self { courier, told: HashSet::new(), refused: HashSet::new() }
    }

    pub async fn follow(&mut self, store: &Store, config: &Config) -> mysql::Result<()> {
        let mut plans = crate::plan::pending(store, config).await?;
        let failed = PlanFilter { job: None, state: Some(PlanState::Failed) };
        plans.extend(store.plans(failed, Slice::newest(LATEST_FAILURES)).await?.items);
        for known in [&mut self.told, &mut self.refused] {
            known.retain(|id| plans.iter().any(|plan| plan.id == *id));
        }
        for plan in &plans {
            if let Some(notice) = notice(plan).filter(|_| !self.told.contains(&plan.id)) {
                if store.claim_notice(notice.occasion, plan.id).await? {
                    self.courier.send(config, &notice);
                }
                self.told.insert(plan.id);
            }
            if is_ready_for_its_schedule(plan) {
                self.queue(store, config, plan).await?;
            }
        }
        Ok(())
    }

    /// Not if the schedule has been taken out of the config meanwhile.
    async fn queue(&mut self, store: &Store, config: &Config, plan: &Plan) -> mysql::Result<()> {
        let Some(job) = config.jobs.get(&plan.job).filter(|job| plan.starts_by_itself(job)) else { return Ok(()) };
        let request = RunRequest { plan_id: Some(plan.id), ..request(plan.mode, format!("plan:{}", plan.id)) };
        match store.admit(config, job, &request).await {
            Ok(run) => {
                tracing::info!(job = job.name, run, "queued, since plan {} of the schedule is approved", plan.id)
            }
            Err(Refusal::Database(error)) if error.is_transient() => return Err(error),
            Err(refusal) if self.refused.insert(plan.id) => {
                tracing::warn!(job = job.name, "plan {} does not run: {refusal}", plan.id)
            }
            Err(_) => {}
        }
        Ok(())
    }
}

/// Whether it may still become a run without anything but approvals. One that is empty or fails its checks must not
/// keep the schedule from proposing a better one.
pub fn holds_up_its_schedule(plan: &Plan) -> bool {
    let is_on_its_way = plan.state == PlanState::Building || plan.awaits_review();
    (plan.origin == Origin::Schedule && is_on_its_way) || is_ready_for_its_schedule(plan)
}

/// A plan gets one run this way. If that is withdrawn or refused, the plan is for a person to run.
fn is_ready_for_its_schedule(plan: &Plan) -> bool {
    plan.origin == Origin::Schedule && plan.state == PlanState::Approved && plan.run_id.is_none()
}

/// A person who proposes a plan sees how it turns out. Nobody sees a schedule's.
fn notice(plan: &Plan) -> Option<Notice> {
    let (what, is_scheduled) = ((plan.job.as_str(), plan.mode), plan.origin == Origin::Schedule);
    match plan.state {
        PlanState::Failed if is_scheduled => Some(Notice::plan_not_built(plan.id, what)),
        PlanState::InReview if is_scheduled && plan.failing_checks > 0 => {
            Some(Notice::plan_fails_checks(plan.id, what))
        }
        _ if plan.awaits_review() => Some(Notice::plan_awaits_review(plan.id, what, plan.rows)),
        _ => None,
    }
}
