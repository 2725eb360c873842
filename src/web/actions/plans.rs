//! Proposing, reviewing and running a plan, and lifting a review rule.

use super::launch::{Launch, Launched, launch};
use crate::accounts::digest;
use crate::config::{Config, Job, Mode};
use crate::plan::{self, Dossier, Listing, Look};
use crate::store::RunOptions;
use crate::store::plans::{Objection, Plan, PlanId, PlanState, Proposal, RemarkKind, Rule};
use crate::web::{App, Problem, Visitor};

/// Each one is a scan of production, and an entry in somebody's queue.
const MOST_PENDING_OF_A_JOB: usize = 20;

impl From<Objection> for Problem {
    fn from(objection: Objection) -> Self {
        match objection {
            Objection::Database(error) => error.into(),
            Objection::NoSuchPlan(_) => Self::not_found(objection.to_string()),
            Objection::Invalid(why) => Self::invalid(why),
            Objection::Forbidden(why) => Self::forbidden(why),
            Objection::Conflict(why) => Self::conflict(why),
        }
    }
}

/// A plan as it stands now.
pub async fn current(app: &App, id: PlanId, look: Look) -> Result<Plan, Problem> {
    let plan = app.store.plan(id).await?.ok_or(Objection::NoSuchPlan(id))?;
    Ok(plan::refresh(&app.store, &app.config(), plan, look).await?)
}

/// It can be read while the source is down. Only an approval and a run need the source's word.
pub async fn dossier(app: &App, id: PlanId) -> Result<Dossier, Problem> {
    let plan = match current(app, id, Look::Servers).await {
        Err(_) => current(app, id, Look::Config).await,
        plan => plan,
    };
    Ok(Dossier::read(&app.store, plan?).await?)
}

/// `key` is the same in a request that is sent again. Without one, a request repeats any like it that is still building.
pub async fn propose(
    app: &App,
    visitor: &Visitor,
    (config, job): (&Config, &Job),
    (mode, force_triggers): (Mode, bool),
    key: Option<&str>,
) -> Result<Plan, Problem> {
    if !mode.deletes_in_source() {
        return Err(Problem::invalid(format!(
            "{mode} deletes nothing from the source, and has no plan: choose archive or purge"
        )));
    }
    let (actor, _turn) = (visitor.actor(), app.launching.lock().await);
    let mut pending = plan::pending(&app.store, config).await?;
    pending.retain(|plan| plan.job == job.name);
    let is_alike = |plan: &Plan| {
        (plan.state, plan.mode, plan.force_triggers) == (PlanState::Building, mode, force_triggers)
            && plan.is_by(&actor.name)
            && plan.change_in(config, job).is_none()
            && plan.binding.is_at(&config.source.endpoint)
    };
    if let Some(plan) = pending.iter().find(|plan| key.is_none() && is_alike(plan)) {
        return Ok(plan.clone());
    } else if pending.len() >= MOST_PENDING_OF_A_JOB {
        return Err(Problem::conflict(format!(
            "{} has {} plans that have not run: cancel one first",
            job.name,
            pending.len()
        )));
    }
    let request_key =
        key.map(|key| digest(&serde_json::json!([actor.name, job.name, mode, force_triggers, key]).to_string()));
    Ok(app.store.propose(config, job, &Proposal { mode, force_triggers, request_key }, &actor).await?)
}

pub async fn remark(app: &App, visitor: &Visitor, id: PlanId, kind: RemarkKind, text: &str) -> Result<Plan, Problem> {
    if kind == RemarkKind::Approval {
        current(app, id, Look::Servers).await?.objection(&visitor.user, kind).map_or(Ok(()), Err)?;
    }
    Ok(app.store.remark(id, (&visitor.user, visitor.actor().origin), kind, text).await?)
}

/// Queues the plan's run, or the rest of one that was cut short.
pub async fn run(app: &App, visitor: &Visitor, id: PlanId, key: Option<&str>) -> Result<Launched, Problem> {
    let (plan, config) = (current(app, id, Look::Servers).await?, app.config());
    let job = config.job(&plan.job).map_err(|error| Problem::conflict(format!("plan {id} cannot run: {error}")))?;
    let options = RunOptions { force_triggers: plan.force_triggers, ..RunOptions::default() };
    launch(app, visitor, &config, job, Launch { mode: plan.mode, options, plan_id: Some(id), key }).await
}

pub async fn look_up(app: &App, dossier: &Dossier, key: &str) -> Result<Listing, Problem> {
    Ok(Box::pin(plan::look_up(&app.store, &app.config(), dossier, key)).await?)
}

pub async fn rule(app: &App, id: i64) -> Result<Rule, Problem> {
    let rule = app.store.rules(&app.config()).await?.into_iter().find(|rule| rule.id == id);
    rule.ok_or_else(|| Problem::not_found(format!("there is no review rule {id}")))
}

pub async fn lift(app: &App, visitor: &Visitor, rule: &Rule) -> Result<(), Problem> {
    if rule.is_in_config {
        return Err(Problem::conflict(format!(
            "the config still asks for the rule on {}, and would record it again: lower or remove its `review` block first",
            rule.root_table
        )));
    }
    Ok(app.store.lift_rule(&app.config(), rule, &visitor.actor()).await?)
}
