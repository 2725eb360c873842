//! `archive`, `copy-only` and `purge`, which differ only in their mode.

use super::running::{self, Flags, Takes};
use super::{Exit, Failure, Globals, Outcome};
use crate::config::{Config, Mode};
use crate::store::Store;
use crate::store::admission::Refusal;
use crate::store::plans::PlanId;

// Only a run that deletes can have a plan, so `copy-only` takes the flags alone.
#[derive(clap::Args)]
pub struct Args {
    /// Take only the roots of this approved plan, which also names the job
    #[arg(long, value_name = "ID")]
    pub plan: Option<PlanId>,
    #[command(flatten)]
    pub flags: Flags,
}

pub async fn run(mode: Mode, Args { plan, flags }: Args, globals: &Globals) -> Outcome {
    let mut globals = globals.clone();
    if let (Some(id), None) = (plan, &globals.job) {
        // Before the config is loaded for the run, since the job decides on the logging.
        globals.job = Some(job_of(id, &Config::load(&globals.config)?).await?);
    }
    running::run(&globals, &globals.load()?, mode, &flags, plan.map_or(Takes::Matching, Takes::Plan)).await
}

async fn job_of(id: PlanId, config: &Config) -> Outcome<String> {
    let store = Store::new(config);
    let plan = if store.open_existing().await? { store.plan(id).await? } else { None };
    store.close().await;
    plan.map(|plan| plan.job).ok_or_else(|| Failure::new(Exit::Check, Refusal::NoSuchPlan(id).to_string()))
}
