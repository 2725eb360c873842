use super::{Globals, Outcome, running};
use crate::config::Mode;

/// Copy a job's rows to the archive, verify them, and delete them from the source
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    running::run(globals, &config, Mode::Archive, &args.flags, None).await
}
