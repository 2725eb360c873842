use itertools::Itertools;

use super::{Globals, Outcome};
use crate::config::Config;
use crate::find::RowLocation;
use crate::store::ledger::Move;
use crate::store::{BatchState, Store};

/// Show whether a row is in the source or the archive, and which run moved it (read-only)
#[derive(clap::Args)]
pub struct Args {
    /// The primary key of a row in the job's table. Separate the parts of a composite key with commas, and write a
    /// binary value in hex with a 0x prefix
    #[arg(long, allow_hyphen_values = true)]
    key: String,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let store = Store::new(&config);
    let found = crate::find::find_in(&store, &config, &globals.jobs(&config)?, &args.key).await;
    store.close().await;
    let found = found?;
    globals.report(&serde_json::json!({ "roots": found }), || found.iter().map(|root| text(&config, root)).join("\n\n"))
}

fn text(config: &Config, root: &RowLocation) -> String {
    let place = match (root.in_source, root.in_archive) {
        (true, true) => "in both the source and the archive",
        (true, false) => "in the source",
        (false, true) => "in the archive",
        (false, false) => "in neither the source nor the archive",
    };
    let head = format!("Job {}: row {} of {} is {place}.", root.job, root.key, root.table);
    let earlier = (root.in_archive && root.archive_schema != config.archive_schema())
        .then(|| format!("It is in the archive schema {}, which the job used at that time.", root.archive_schema));
    let none = (root.moves.is_empty()).then(|| "No run of this job has moved it.".to_owned());
    [head].into_iter().chain(earlier).chain(root.moves.iter().map(line)).chain(none).join("\n  ")
}

fn line(moved: &Move) -> String {
    let verb = match moved.mode {
        _ if moved.state != BatchState::Completed => "Copied in an unfinished batch",
        mode => mode.past_tense(),
    };
    let approvers =
        moved.approvals.iter().map(|approval| format!(", approved by {} {}", approval.by, approval.at)).join("");
    let approval = moved.plan_id.map_or(String::new(), |plan| format!(", under plan {plan}{approvers}"));
    let origin = if moved.is_from_other_source {
        format!(" from another source, {},", moved.binding.source_name())
    } else {
        String::new()
    };
    format!(
        "{verb}{origin} {} by run {} ({}), batch {}{approval}.",
        moved.at, moved.run, moved.requested_by, moved.batch
    )
}
