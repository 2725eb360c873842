//! Enforces the review rules for every run, however it was requested. A run is checked when it is queued, and again
//! when it leaves the queue.

use super::changes::find_change;
use super::rules::requirement;
use super::{plan_requirement, record_rules, state};
use crate::config::{Config, Job, Mode};
use crate::error::Refusal;
use crate::mysql::retry_deadlocks;
use crate::source::{self, IfUnreachable};
use crate::store::plans::{LockedPlan, Plan, PlanState};
use crate::store::runs::RunRequest;
use crate::store::{JobOnSource, Origin, PlanId, Run, RunId, Store};

/// The properties of a run that the review rules depend on.
#[derive(Clone, Copy)]
struct RunFacts {
    mode: Mode,
    origin: Origin,
    plan_id: Option<PlanId>,
    force_triggers: bool,
}

/// Queues a run, if the review rules allow it. An executor then starts it, unless it was requested in a terminal.
pub async fn admit(store: &Store, config: &Config, job: &Job, request: &RunRequest) -> Result<RunId, Refusal> {
    let source = source::register(store, config, IfUnreachable::AssumeLastSeen).await?;
    admit_on(store, JobOnSource { config, job, source: &source }, request).await
}

/// Like [`admit`], for a caller that has registered the source.
pub async fn admit_on(store: &Store, subject: JobOnSource<'_>, request: &RunRequest) -> Result<RunId, Refusal> {
    let RunRequest { mode, origin, plan_id, .. } = *request;
    let facts = RunFacts { mode, origin, plan_id, force_triggers: request.options.force_triggers };
    let queue = async || {
        let job_id = store.jobs().register(subject.job, mode).await?;
        let Some(mut locked) = check(store, subject, facts).await? else {
            return Ok(store.queue().add(subject, job_id, request).await?);
        };
        if let Some(earlier) = locked.run_with_request_key(request).await? {
            return Ok(earlier);
        }
        check_no_active_run(&locked.runs().await?, &locked.plan, request)?;
        let id = locked.queue_run(subject, job_id, request).await?;
        locked.plan.state = PlanState::Used;
        state::save(locked).await?;
        Ok(id)
    };
    retry_deadlocks(queue).await
}

/// Checks the rules again for a run that is about to start. Its process must hold the job's lock.
pub async fn allow_start(store: &Store, subject: JobOnSource<'_>, run: &Run) -> Result<(), Refusal> {
    let Run { mode, origin, plan_id, .. } = *run;
    let facts = RunFacts { mode, origin, plan_id, force_triggers: run.options.force_triggers };
    let allow = async || {
        // If the plan has no queued run, this run was stopped while it was queued. It finds that out when it starts.
        if let Some(mut locked) = check(store, subject, facts).await?.filter(|locked| locked.plan.queued_run.is_some())
        {
            locked.plan.started_at.get_or_insert(locked.plan.read_at);
            state::save(locked).await?;
        }
        Ok(())
    };
    retry_deadlocks(allow).await
}

/// Succeeds if the run is allowed. If the run has a plan, it returns that plan, locked until the run is recorded.
async fn check<'a>(
    store: &'a Store,
    subject: JobOnSource<'_>,
    run: RunFacts,
) -> Result<Option<LockedPlan<'a>>, Refusal> {
    let JobOnSource { config, job, .. } = subject;
    record_rules(store, config, run.origin).await?;
    let Some(id) = run.plan_id else {
        return match requirement(store, config, job, run.mode, run.origin).await? {
            requirement if requirement.approvals == 0 => Ok(None),
            requirement => Err(Refusal::NeedsPlan(requirement.explain(job, run.mode))),
        };
    };
    let missing = || Refusal::NoSuchPlan(id);
    let plan = store.plans().get(id).await?.ok_or_else(missing)?;
    check_run_matches_plan(&plan, subject, run)?;
    if !plan.approvals.is_empty() {
        store.open_accounts().await?;
    }
    let requirement = plan_requirement(store, config, job, plan.mode).await?;
    let change = find_change(store, &plan, config, job).await?;

    // A refusal is not saved, so that one user with a wrong config file cannot make the plan stale for everybody.
    let mut locked = state::lock(store, id).await?.ok_or_else(missing)?;
    locked.plan.refresh(Some(requirement), change.as_deref());
    let cannot_resume = change.map(|change| format!("plan {id} cannot be resumed because {change}"));
    match locked.plan.why_not_runnable().or(cannot_resume) {
        Some(why) if matches!(locked.plan.state, PlanState::Building | PlanState::InReview) => Err(Refusal::Plan(why)),
        Some(why) => Err(Refusal::Plan(format!("{why}. Propose a new plan"))),
        None => Ok(Some(locked)),
    }
}

/// Refuses a run whose job, mode, source or options differ from the plan's.
fn check_run_matches_plan(
    plan: &Plan,
    JobOnSource { job, source, .. }: JobOnSource<'_>,
    run: RunFacts,
) -> Result<(), Refusal> {
    let id = plan.id;
    if (plan.job.as_str(), plan.mode) != (&job.name, run.mode) {
        let (mode, name) = (plan.mode, &plan.job);
        return Err(Refusal::Plan(format!(
            "plan {id} is for {mode} of job {name}, not for {} of job {}",
            run.mode, job.name
        )));
    } else if !plan.binding.is_for(source) {
        let (planned, configured) = (plan.binding.source_name(), source.location());
        return Err(Refusal::OtherSource(format!(
            "plan {id} is for the source {planned}, but the config points to {configured}"
        )));
    } else if let Some(how) = plan.binding.weaker_verification(job).filter(|_| plan.mode.copies()) {
        return Err(Refusal::Plan(format!(
            "plan {id} cannot run with these settings: {how}. \
             Leave out --skip-verify and any weaker verification setting, or propose a new plan"
        )));
    } else if run.force_triggers && !plan.force_triggers {
        return Err(Refusal::Plan(format!(
            "plan {id} does not allow DELETE triggers to fire. \
             Leave out --force-triggers, or propose a new plan that allows them"
        )));
    }
    Ok(())
}

/// Refuses a run of a plan while another of the plan's `runs` is queued or in progress.
fn check_no_active_run(runs: &[Run], plan: &Plan, request: &RunRequest) -> Result<(), Refusal> {
    // A request from a terminal already holds the job's lock, so the only other run that can be alive is one that is
    // waiting for an executor.
    let is_alive = |run: &&Run| match (request.origin, run.origin) {
        (Origin::Terminal, Origin::Terminal) => false,
        (Origin::Terminal, _) => Some(run.id) == plan.queued_run,
        _ => !run.state.has_ended() && !run.is_stale(),
    };
    match runs.iter().find(is_alive) {
        Some(run) => Err(Refusal::Plan(format!("run {} of plan {} is already {}", run.id, plan.id, run.state))),
        None => Ok(()),
    }
}
