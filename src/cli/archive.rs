use super::running::{self, Takes};
use super::{Globals, Outcome};
use crate::config::Mode;

/// Copy a job's rows to the archive, verify them, and delete them from the source
#[derive(clap::Args)]
pub struct Args {
    /// Take only the roots of this approved plan, which also names the job
    #[arg(long, value_name = "ID")]
    plan: Option<i64>,
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let globals = &globals.with_job_of(args.plan).await?;
    let config = globals.load()?;
    running::run(globals, &config, Mode::Archive, &args.flags, args.plan.map_or(Takes::Matching, Takes::Plan)).await
}
