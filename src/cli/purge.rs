use super::{Globals, Outcome, running};
use crate::config::Mode;

/// Delete a job's rows from the source without copying them
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    running::run(globals, &config, Mode::Purge, &args.flags, None).await
}
