use super::{Globals, Outcome, running};
use crate::config::Mode;

/// Copy and verify a job's rows, and leave the source as it is
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    running::run(globals, &config, Mode::CopyOnly, &args.flags, running::Takes::Matching).await
}
