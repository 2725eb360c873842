//! Proposing, reviewing and running a plan, and lifting a review rule.

use schemars::JsonSchema;
use serde::Deserialize;

use super::launch::{Launch, Launched, launch};
use crate::accounts::digest;
use crate::config::Mode;
use crate::plan::{self, KeyLookup, PlanDetails, RefreshDepth, ReviewError, Rule};
use crate::store::plans::{Plan, PlanState, Proposal, ReviewAction};
use crate::store::{PlanId, RunOptions};
use crate::web::{App, Authentication, Problem};

/// Each pending plan costs a scan of the production database and a place in the reviewers' queue.
const MAX_PENDING_PLANS_PER_JOB: usize = 20;

impl From<ReviewError> for Problem {
    fn from(objection: ReviewError) -> Self {
        match objection {
            ReviewError::Database(error) => error.into(),
            ReviewError::NoSuchPlan(_) => Self::not_found(objection.to_string()),
            ReviewError::Invalid(why) => Self::invalid(why),
            ReviewError::Forbidden(why) => Self::forbidden(why),
            ReviewError::Conflict(why) => Self::conflict(why),
        }
    }
}

/// Reads a plan, and first checks whether it has become stale.
pub async fn current(app: &App, id: PlanId, look: RefreshDepth) -> Result<Plan, Problem> {
    let plan = app.store.plans().get(id).await?.ok_or(ReviewError::NoSuchPlan(id))?;
    Ok(plan::refresh(&app.store, &app.config(), plan, look).await?)
}

/// This works while the source is down. Only approving and running a plan require a check against the source.
pub async fn details(app: &App, id: PlanId) -> Result<PlanDetails, Problem> {
    let plan = match current(app, id, RefreshDepth::Servers).await {
        Err(_) => current(app, id, RefreshDepth::Config).await,
        plan => plan,
    };
    Ok(PlanDetails::read(&app.store, plan?).await?)
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPlan {
    /// `archive` or `purge`.
    pub mode: Mode,
    /// Allows DELETE triggers to fire when the plan runs.
    #[serde(default)]
    pub force_triggers: bool,
}

/// `key` is the idempotency key. Without one, an identical plan that is still building is returned instead.
pub async fn propose(
    app: &App,
    auth: &Authentication,
    job: &str,
    NewPlan { mode, force_triggers }: NewPlan,
    key: Option<&str>,
) -> Result<Plan, Problem> {
    let config = &app.config();
    let job = config.job(job)?;
    if !mode.deletes_in_source() {
        return Err(Problem::invalid(format!(
            "{mode} deletes nothing from the source, so it needs no plan. Choose archive or purge"
        )));
    }
    let (actor, _guard) = (auth.actor(), app.launching.lock().await);
    let mut pending = plan::pending(&app.store, config).await?;
    pending.retain(|plan| plan.job == job.name);
    let is_identical = |plan: &Plan| {
        (plan.state, plan.mode, plan.force_triggers) == (PlanState::Building, mode, force_triggers)
            && plan.is_authored_by(&actor.name)
            && plan.config_change(config, job).is_none()
            && plan.binding.is_at(&config.source.endpoint)
    };
    if let Some(plan) = pending.iter().find(|plan| key.is_none() && is_identical(plan)) {
        return Ok(plan.clone());
    } else if pending.len() >= MAX_PENDING_PLANS_PER_JOB {
        return Err(Problem::conflict(format!(
            "job {} already has {} plans that have not run, which is the limit. Cancel one first",
            job.name,
            pending.len()
        )));
    }
    let request_key =
        key.map(|key| digest(&serde_json::json!([actor.name, job.name, mode, force_triggers, key]).to_string()));
    Ok(plan::propose(&app.store, config, job, &Proposal { mode, force_triggers, request_key }, &actor).await?)
}

pub async fn remark(
    app: &App,
    auth: &Authentication,
    id: PlanId,
    kind: ReviewAction,
    text: &str,
) -> Result<Plan, Problem> {
    if kind == ReviewAction::Approval {
        current(app, id, RefreshDepth::Servers).await?.why_not(&auth.user, kind).map_or(Ok(()), Err)?;
    }
    Ok(plan::review(&app.store, id, &auth.user, auth.actor().origin, kind, text).await?)
}

/// Queues the plan's run, or resumes one that stopped early.
pub async fn run(app: &App, auth: &Authentication, id: PlanId, key: Option<&str>) -> Result<Launched, Problem> {
    let (plan, config) = (current(app, id, RefreshDepth::Servers).await?, app.config());
    let job = config.job(&plan.job).map_err(|error| Problem::conflict(format!("plan {id} cannot run: {error}")))?;
    let options = RunOptions { force_triggers: plan.force_triggers, ..RunOptions::default() };
    launch(app, auth, &config, job, Launch { mode: plan.mode, options, plan_id: Some(id), key }).await
}

pub async fn look_up(app: &App, details: &PlanDetails, key: &str) -> Result<KeyLookup, Problem> {
    Ok(Box::pin(plan::look_up(&app.store, &app.config(), details, key)).await?)
}

pub async fn rule(app: &App, id: i64) -> Result<Rule, Problem> {
    let rule = plan::recorded_rules(&app.store, &app.config()).await?.into_iter().find(|rule| rule.id == id);
    rule.ok_or_else(|| Problem::not_found(format!("there is no review rule {id}")))
}

pub async fn lift(app: &App, auth: &Authentication, rule: &Rule) -> Result<(), Problem> {
    if rule.is_in_config {
        return Err(Problem::conflict(format!(
            "the config still asks for the rule on {}, so it would be recorded again. \
             Relax or remove the config's `review` block first",
            rule.root_table
        )));
    }
    Ok(plan::lift_rule(&app.store, &app.config(), rule, &auth.actor()).await?)
}
