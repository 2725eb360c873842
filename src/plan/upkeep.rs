//! Brings plans up to date with the clock, the config and the servers.

use std::time::Duration;

use crate::config::Config;
use crate::mysql;
use crate::store::Store;
use crate::store::plans::{Plan, PlanState};

/// A server that takes longer to describe its tables is taken as out of reach.
const PATIENCE: Duration = Duration::from_secs(3);

/// How far to look for a change under a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// At the clock and the job. It costs no query unless the plan changes.
    Config,
    /// At the rules and both servers too.
    Servers,
}

pub async fn refresh(store: &Store, config: &Config, plan: Plan, look: Look) -> mysql::Result<Plan> {
    let job = match config.jobs.get(&plan.job) {
        _ if !plan.is_open() => return store.refresh_plan(plan, None, None).await,
        Some(job) if store.is_about_source(&plan.binding, config).await? => job,
        // That is not written down: a server with another config may share these tables, and have the job and source.
        job => {
            let plan = store.refresh_plan(plan, None, None).await?;
            let reason = Some(match job {
                Some(_) => format!(
                    "it is for the source {}, and the config names {}",
                    plan.binding.source_name(),
                    config.source.endpoint.place()
                ),
                None => format!("job {} is no longer in the config", plan.job),
            });
            return Ok(if plan.is_open() { Plan { state: PlanState::Stale, reason, ..plan } } else { plan });
        }
    };
    let (demand, change) = match (look, plan.change_in(config, job)) {
        (Look::Servers, None) => {
            let change = mysql::within(PATIENCE, store.change_under(&plan, config, job)).await?;
            (Some(store.plan_demand(config, job, plan.mode).await?), change)
        }
        (_, change) => (None, change),
    };
    store.refresh_plan(plan, demand, change.as_deref()).await
}

/// The plans that are building or open, oldest first.
pub async fn pending(store: &Store, config: &Config) -> mysql::Result<Vec<Plan>> {
    let mut plans = Vec::new();
    for plan in store.pending_plans().await? {
        plans.push(refresh(store, config, plan, Look::Config).await?);
    }
    plans.retain(|plan| plan.is_open() || plan.state == PlanState::Building);
    Ok(plans)
}
