//! `archive`, `copy-only` and `purge`, which differ only in their mode.

use super::running::{self, Flags, RowSelection};
use super::{Failure, Globals, Outcome};
use crate::config::{Config, Mode};
use crate::error::Refusal;
use crate::exit_code::ExitCode;
use crate::store::{PlanId, Store};

// Only a run that deletes can have a plan, so `copy-only` takes `Flags` without `--plan`.
#[derive(clap::Args)]
pub struct Args {
    /// Run this approved plan, and process only the rows that it lists. The plan names its job, so --job is optional
    #[arg(long, value_name = "ID")]
    pub plan: Option<PlanId>,
    #[command(flatten)]
    pub flags: Flags,
}

pub async fn run(mode: Mode, Args { plan, flags }: Args, globals: &Globals) -> Outcome {
    let mut globals = globals.clone();
    if let (Some(id), None) = (plan, &globals.job) {
        // The job must be known before the config is loaded for the run, because a job can have its own logging
        // settings.
        globals.job = Some(job_of(id, &Config::load(&globals.config)?).await?);
    }
    running::run(&globals, &globals.load()?, mode, &flags, plan.map_or(RowSelection::Matching, RowSelection::Plan))
        .await
}

async fn job_of(id: PlanId, config: &Config) -> Outcome<String> {
    let store = Store::new(config);
    let plan = if store.migrate_existing().await? { store.plans().get(id).await? } else { None };
    store.close().await;
    plan.map(|plan| plan.job).ok_or_else(|| Failure::new(ExitCode::Check, Refusal::NoSuchPlan(id).to_string()))
}
