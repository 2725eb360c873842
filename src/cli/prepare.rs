use itertools::Itertools;

use super::{Failure, Globals, Outcome};
use crate::exit_code::ExitCode;
use crate::prepare::{self, Preparation};

/// Print the DDL that creates or updates the archive tables, and the minimum GRANTs, for one job or all jobs
#[derive(clap::Args)]
pub struct Args {
    /// Run the DDL on the destination. It never drops anything or narrows a column
    #[arg(long)]
    apply: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let preparation = prepare::prepare(&config, &globals.some_jobs(&config)?).await?;
    if args.apply {
        preparation.apply(&config).await?;
    }
    globals.report(&preparation, || if args.apply { applied(&preparation) } else { preparation.to_string() })?;
    if preparation.problems.is_empty() { Ok(()) } else { Err(Failure::reported(ExitCode::Check)) }
}

fn applied(preparation: &Preparation) -> String {
    // The list of columns of a new table is left out.
    let headline = |statement: &String| format!("Done: {}", statement.split(" (\n").next().unwrap_or_default());
    let remarks = preparation.remarks.iter().map(|remark| format!("Note: {remark}"));
    let problems = preparation.problems.iter().map(|problem| format!("NOT DONE: {problem}"));
    let end = match (preparation.statements.is_empty(), preparation.problems.is_empty()) {
        (_, false) => "The archive is not ready.",
        (true, true) => "The archive's tables need no change.",
        (false, true) => {
            "The archive's tables are ready. Run `rowferry validate` next. To list the minimum GRANTs, run `rowferry \
             prepare` without --apply."
        }
    };
    preparation.statements.iter().map(headline).chain(remarks).chain(problems).chain([end.to_owned()]).join("\n")
}
