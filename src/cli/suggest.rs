use super::{Failure, Globals, Outcome};
use crate::exit_code::ExitCode;
use crate::suggest::{self, Request};

/// Draft a job from the source's schema, and print it as a `jobs:` block
#[derive(clap::Args)]
pub struct Args {
    /// The table to archive rows from, which becomes the job's root_table
    #[arg(long, value_name = "TABLE")]
    root: String,
    /// The SQL condition that selects the rows to archive
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    filter: String,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let job = globals.job.clone().unwrap_or_else(|| format!("archive_{}", args.root));
    match suggest::suggest(&config, &Request { job, root: args.root, filter: args.filter }).await {
        Ok(suggestion) => globals.report(&suggestion, || &suggestion.yaml),
        Err(suggest::Error::Request(why)) => Err(Failure::new(ExitCode::Usage, why)),
        Err(error) => Err(error.into()),
    }
}
