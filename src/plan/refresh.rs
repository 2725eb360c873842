//! Updates plans that have expired, or whose config, tables or servers have changed.

use std::time::Duration;

use super::changes::find_change;
use super::{Requirement, plan_requirement, state};
use crate::config::Config;
use crate::mysql::{self, retry_deadlocks};
use crate::source;
use crate::store::Store;
use crate::store::plans::{Plan, PlanState};

/// A server that takes longer than this to describe its tables is treated as unreachable.
const SERVER_TIMEOUT: Duration = Duration::from_secs(3);

/// How thoroughly to check whether a plan has become stale.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefreshDepth {
    /// Checks the expiry time and the job's config. Nothing is written unless the plan changes.
    Config,
    /// Also checks the recorded review rules and both servers.
    Servers,
}

/// Returns the plan in its current state, and saves that state if it has changed.
pub async fn refresh(store: &Store, config: &Config, plan: Plan, depth: RefreshDepth) -> mysql::Result<Plan> {
    let job = match config.jobs.get(&plan.job) {
        _ if !plan.is_open() => return update(store, plan, None, None).await,
        Some(job) if source::matches(store, config, &plan.binding).await? => job,
        // This is not saved, because a server with another config may share the tracking tables, and have the job and
        // its source.
        job => {
            let plan = update(store, plan, None, None).await?;
            let reason = Some(match job {
                Some(_) => format!(
                    "the plan is for the source {}, but the config points to {}",
                    plan.binding.source_name(),
                    config.source.endpoint.location()
                ),
                None => format!("job {} is no longer in the config", plan.job),
            });
            return Ok(if plan.is_open() { Plan { state: PlanState::Stale, reason, ..plan } } else { plan });
        }
    };
    let (requirement, change) = match (depth, plan.config_change(config, job)) {
        (RefreshDepth::Servers, None) => {
            let change = mysql::with_timeout(SERVER_TIMEOUT, find_change(store, &plan, config, job)).await?;
            (Some(plan_requirement(store, config, job, plan.mode).await?), change)
        }
        (_, change) => (None, change),
    };
    update(store, plan, requirement, change.as_deref()).await
}

/// Returns the plans that are being built or are open, oldest first.
pub async fn pending(store: &Store, config: &Config) -> mysql::Result<Vec<Plan>> {
    let mut plans = Vec::new();
    for plan in store.plans().pending().await? {
        plans.push(refresh(store, config, plan, RefreshDepth::Config).await?);
    }
    plans.retain(|plan| plan.is_open() || plan.state == PlanState::Building);
    Ok(plans)
}

/// Marks an open plan as stale, for the reason given.
pub async fn mark_stale(store: &Store, plan: Plan, reason: &str) -> mysql::Result<Plan> {
    update(store, plan, None, Some(reason)).await
}

/// Withdraws the approvals of users who are disabled or no longer reviewers, and stops the runs that needed them.
pub async fn recount_approvals(store: &Store) -> mysql::Result<()> {
    for plan in store.plans().valid().await?.iter().filter(|plan| plan.is_reviewable() && !plan.approvals.is_empty()) {
        let recount = async || match state::lock(store, plan.id).await? {
            Some(locked) => state::save(locked).await.map(drop),
            None => Ok(()),
        };
        retry_deadlocks(recount).await?;
    }
    Ok(())
}

/// Applies expiry, a stricter rule or a `change` to a plan, and saves the plan if that has altered it.
async fn update(
    store: &Store,
    plan: Plan,
    requirement: Option<Requirement>,
    change: Option<&str>,
) -> mysql::Result<Plan> {
    let mut refreshed = plan.clone();
    refreshed.refresh(requirement, change);
    if refreshed == plan {
        return Ok(plan);
    }
    let save = async || {
        let Some(mut locked) = state::lock(store, plan.id).await? else { return Ok(plan.clone()) };
        locked.plan.refresh(requirement, change);
        state::save(locked).await
    };
    retry_deadlocks(save).await
}
