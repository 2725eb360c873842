//! The review rule for runs. A run passes it when it is admitted, and again when it leaves the queue.

use super::amend::Amendment;
use super::{PlanId, PlanState};
use crate::config::{Config, Job, Mode};
use crate::mysql::{self, Connection};
use crate::store::admission::{Refusal, RunRequest};
use crate::store::sources::Source;
use crate::store::{Origin, Run, RunId, Store};

/// What the gate needs to know of a run.
#[derive(Clone, Copy)]
pub(in crate::store) struct Wish {
    pub mode: Mode,
    pub origin: Origin,
    pub plan_id: Option<PlanId>,
    pub force_triggers: bool,
}

/// Leave for one run. If it is a plan's, the plan stays locked until the run is recorded.
pub(in crate::store) struct Clearance(Option<Amendment>);

impl Store {
    pub(in crate::store) async fn clear(
        &self,
        config: &Config,
        job: &Job,
        source: &Source,
        wish: Wish,
    ) -> Result<Clearance, Refusal> {
        self.record_rules(config, wish.origin).await?;
        let Some(id) = wish.plan_id else {
            return match self.demand(config, job, wish.mode, wish.origin).await? {
                demand if demand.approvals == 0 => Ok(Clearance(None)),
                demand => Err(Refusal::NeedsPlan(demand.explain(job, wish.mode))),
            };
        };
        let missing = || Refusal::NoSuchPlan(id);
        let plan = self.plan(id).await?.ok_or_else(missing)?;
        if (plan.job.as_str(), plan.mode) != (&job.name, wish.mode) {
            let (mode, name) = (plan.mode, &plan.job);
            return Err(Refusal::Plan(format!(
                "plan {id} is for {mode} of job {name}, not {} of {}",
                wish.mode, job.name
            )));
        } else if !plan.binding.is_for(source) {
            let (then, now) = (plan.binding.source_name(), source.place());
            return Err(Refusal::OtherSource(format!(
                "plan {id} is for the source {then}, and the config names {now}"
            )));
        } else if let Some(how) = plan.binding.weaker_verification(job).filter(|_| plan.mode.copies()) {
            return Err(Refusal::Plan(format!(
                "plan {id} cannot run like this: {how}. Leave out --skip-verify and any weaker setting, or propose a new plan"
            )));
        } else if wish.force_triggers && !plan.force_triggers {
            return Err(Refusal::Plan(format!("plan {id} does not let triggers fire: propose one that does")));
        }
        if !plan.approvals.is_empty() {
            self.open_accounts().await?;
        }
        let demand = self.plan_demand(config, job, plan.mode).await?;
        let change = self.change_under(&plan, config, job).await?;

        // A refusal writes nothing: one stray config file must not spoil a plan for everybody.
        let mut amendment = self.amend(id).await?.ok_or_else(missing)?;
        amendment.plan.refresh(Some(demand), change.as_deref());
        let cannot_resume = change.map(|change| format!("plan {id} cannot be resumed, since {change}"));
        match amendment.plan.obstacle().or(cannot_resume) {
            Some(why) if matches!(amendment.plan.state, PlanState::Building | PlanState::InReview) => {
                Err(Refusal::Plan(why))
            }
            Some(why) => Err(Refusal::Plan(format!("{why}. Propose a new plan"))),
            None => Ok(Clearance(Some(amendment))),
        }
    }

    /// For a run that is about to start, whose process holds the job's lock.
    pub async fn let_start(&self, config: &Config, job: &Job, source: &Source, run: &Run) -> Result<(), Refusal> {
        let Run { mode, origin, plan_id, .. } = *run;
        let wish = Wish { mode, origin, plan_id, force_triggers: run.options.force_triggers };
        let Clearance(Some(mut amendment)) = self.clear(config, job, source, wish).await? else { return Ok(()) };
        let plan = &mut amendment.plan;
        // Otherwise it was stopped in the queue, and will find that out.
        if plan.queued_run.is_some() {
            plan.started_at.get_or_insert(plan.read_at);
            amendment.commit().await?;
        }
        Ok(())
    }
}

impl Clearance {
    /// The connection on which to record a plan's run.
    pub fn transaction(&mut self) -> Option<&mut Connection> {
        self.0.as_mut().map(|amendment| &mut *amendment.transaction)
    }

    /// The plan's run that an earlier request with the same key made. Any other is refused while it waits or works.
    pub async fn repeated(&mut self, request: &RunRequest) -> Result<Option<RunId>, Refusal> {
        let Some(Amendment { plan, transaction }) = &mut self.0 else { return Ok(None) };
        let select = sqlx::query_scalar("SELECT id FROM rowferry_run WHERE request_key = ?").bind(&request.request_key);
        if let Some(earlier) = select.fetch_optional(&mut **transaction).await.map_err(mysql::Error::from)? {
            return Ok(Some(earlier));
        }
        let runs = super::usage::runs(transaction, plan.id).await?;
        // A terminal asks with the job's lock in hand, so all that it can meet alive is a run that waits for an executor.
        let is_alive = |run: &&Run| match (request.origin, run.origin) {
            (Origin::Terminal, Origin::Terminal) => false,
            (Origin::Terminal, _) => Some(run.id) == plan.queued_run,
            _ => !run.state.has_ended() && !run.is_stale(),
        };
        match runs.iter().find(is_alive) {
            Some(run) => Err(Refusal::Plan(format!("run {} of plan {} is {} already", run.id, plan.id, run.state))),
            None => Ok(None),
        }
    }

    pub async fn commit(self) -> Result<(), Refusal> {
        if let Some(mut amendment) = self.0 {
            amendment.plan.state = PlanState::Used;
            amendment.commit().await?;
        }
        Ok(())
    }
}
