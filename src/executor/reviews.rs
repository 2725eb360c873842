//! Sends notifications about plans that await review, and queues the run of a schedule's plan once it is approved.

use std::collections::HashSet;

use super::schedule_request::request;
use crate::config::Config;
use crate::error::Refusal;
use crate::notify::{Notice, Notifier};
use crate::store::plans::{Plan, PlanFilter, PlanState};
use crate::store::runs::RunRequest;
use crate::store::{Origin, PageRequest, PlanId, Store};
use crate::{mysql, plan};

/// How many failed plans each round reads. An executor cannot build this many between two rounds.
const FAILED_PLANS_PER_ROUND: usize = 30;

pub struct Reviews {
    notifier: Notifier,
    /// The plans for which this or another executor has sent a notification.
    notified: HashSet<PlanId>,
    /// The plans whose run was refused. Each refusal is logged only once.
    refused: HashSet<PlanId>,
}

impl Reviews {
    pub fn new(notifier: Notifier) -> Self {
        Self { notifier, notified: HashSet::new(), refused: HashSet::new() }
    }

    pub async fn poll(&mut self, store: &Store, config: &Config) -> mysql::Result<()> {
        let mut plans = plan::pending(store, config).await?;
        let failed = PlanFilter { job: None, state: Some(PlanState::Failed) };
        plans.extend(store.plans().list(failed, PageRequest::newest(FAILED_PLANS_PER_ROUND)).await?.items);
        for known in [&mut self.notified, &mut self.refused] {
            known.retain(|id| plans.iter().any(|plan| plan.id == *id));
        }
        for plan in &plans {
            if let Some(notice) = notice(plan).filter(|_| !self.notified.contains(&plan.id)) {
                if store.queue().claim_notice(notice.occasion, plan.id.0).await? {
                    self.notifier.send(config, &notice);
                }
                self.notified.insert(plan.id);
            }
            if is_ready_to_queue(plan) {
                self.queue(store, config, plan).await?;
            }
        }
        Ok(())
    }

    /// Queues the plan's run, unless the schedule has been removed from the config meanwhile.
    async fn queue(&mut self, store: &Store, config: &Config, plan: &Plan) -> mysql::Result<()> {
        let Some(job) = config.jobs.get(&plan.job).filter(|job| plan.starts_on_approval(job)) else { return Ok(()) };
        let request = RunRequest { plan_id: Some(plan.id), ..request(plan.mode, format!("plan:{}", plan.id)) };
        match plan::admit(store, config, job, &request).await {
            Ok(run) => {
                tracing::info!(
                    job = job.name,
                    run = run.0,
                    "queued this run because the schedule's plan {} was approved",
                    plan.id
                )
            }
            Err(Refusal::Database(error)) if error.is_transient() => return Err(error),
            Err(refusal) if self.refused.insert(plan.id) => {
                tracing::warn!(job = job.name, "the run of plan {} was refused: {refusal}", plan.id)
            }
            Err(_) => {}
        }
        Ok(())
    }
}

/// Whether a schedule's plan can still lead to a run, given enough approvals. A plan that is empty or fails its checks
/// must not keep the schedule from proposing a new one.
pub fn blocks_schedule(plan: &Plan) -> bool {
    let is_pending = plan.state == PlanState::Building || plan.awaits_review();
    (plan.origin == Origin::Schedule && is_pending) || is_ready_to_queue(plan)
}

/// Whether a schedule's plan should be queued. This happens only once: if that run is withdrawn or refused, a person
/// has to start the next one.
fn is_ready_to_queue(plan: &Plan) -> bool {
    plan.origin == Origin::Schedule && plan.state == PlanState::Approved && plan.run_id.is_none()
}

/// Returns the notification that is due for a plan. Failures are reported only for a schedule's plans, because a person
/// who proposes a plan sees the result.
fn notice(plan: &Plan) -> Option<Notice> {
    let (job, mode, is_scheduled) = (plan.job.as_str(), plan.mode, plan.origin == Origin::Schedule);
    match plan.state {
        PlanState::Failed if is_scheduled => Some(Notice::plan_not_built(plan.id, job, mode)),
        PlanState::InReview if is_scheduled && plan.failing_checks > 0 => {
            Some(Notice::plan_fails_checks(plan.id, job, mode))
        }
        _ if plan.awaits_review() => Some(Notice::plan_awaits_review(plan.id, job, mode, plan.rows)),
        _ => None,
    }
}
