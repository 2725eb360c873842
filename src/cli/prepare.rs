use itertools::Itertools;

use super::{Exit, Failure, Globals, Outcome};
use crate::prepare::{self, Preparation};

/// Print the DDL that the archive needs for one job or all, and the least GRANTs
#[derive(clap::Args)]
pub struct Args {
    /// Run the DDL on the destination; it never drops or narrows anything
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
    if preparation.problems.is_empty() { Ok(()) } else { Err(Failure::reported(Exit::Check)) }
}

fn applied(preparation: &Preparation) -> String {
    let headline = |statement: &String| match statement.starts_with("ALTER") {
        true => format!("Done: {statement}"),
        false => format!("Done: {}", statement.lines().next().unwrap_or_default().trim_end_matches(" (")),
    };
    let remarks = preparation.remarks.iter().map(|remark| format!("Note: {remark}"));
    let problems = preparation.problems.iter().map(|problem| format!("NOT DONE: {problem}"));
    let end = match (preparation.statements.is_empty(), preparation.problems.is_empty()) {
        (_, false) => "The archive is not ready.",
        (true, true) => "The archive's tables need no change.",
        (false, true) => {
            "The archive's tables are ready. Next: `rowferry validate`. `rowferry prepare` lists the least GRANTs."
        }
    };
    preparation.statements.iter().map(headline).chain(remarks).chain(problems).chain([end.to_owned()]).join("\n")
}
