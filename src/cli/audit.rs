use itertools::Itertools;

use super::{Exit, Failure, Globals, Outcome, running};
use crate::engine::{self, Audit, Damage};
use crate::store::{RunId, Store};
use crate::wording::with_noun;

/// Read the archive again, and name each batch whose rows were changed or removed since; changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// Only this run's batches
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (store, mut audits) = (Store::new(&config), Vec::new());
    for job in globals.jobs(&config)? {
        audits.push(engine::audit(&store, &config, job, args.run).await.map_err(running::failure)?);
    }
    store.close().await;
    if let Some(run) = args.run.filter(|_| audits.iter().all(|audit| audit.batches == 0)) {
        return Err(Failure::new(Exit::Usage, format!("run {run} has put no batch in the archive for these jobs")));
    }
    let intact = audits.iter().all(|audit| audit.damage.is_empty());
    globals
        .report(&serde_json::json!({ "intact": intact, "jobs": audits }), || audits.iter().map(text).join("\n\n"))?;
    if intact { Ok(()) } else { Err(Failure::reported(Exit::Verification)) }
}

fn text(audit: &Audit) -> String {
    let Audit { job, batches, intact, restored, damage } = audit;
    if *batches == 0 {
        return format!("Job {job} has put nothing in the archive yet.");
    }
    let restored =
        if *restored > 0 { format!(" Restored since: {}.", with_noun(*restored, "row")) } else { String::new() };
    if damage.is_empty() {
        return format!(
            "Job {job}: the archive is intact, with {} in {}.{restored}",
            with_noun(*intact, "row"),
            with_noun(*batches, "batch")
        );
    }
    let damaged = damage.iter().map(|damage| damage.batch).dedup().count();
    format!(
        "Job {job}: the archive has CHANGED in {damaged} of {}. Intact: {}.{restored}\n\n{}\n\n\
         Rowferry changes no row that it has archived. Put these back from a backup of the archive.",
        with_noun(*batches, "batch"),
        with_noun(*intact, "row"),
        damage.iter().map(line).join("\n"),
    )
}

fn line(damage: &Damage) -> String {
    let rows = |count: u64, keys: &[String], what| {
        let more = if count > keys.len() as u64 { ", …" } else { "" };
        (count > 0).then(|| format!("{} {what} ({}{more})", with_noun(count, "row"), keys.join(", ")))
    };
    let parts = [
        rows(damage.changed, &damage.changed_keys, "changed"),
        rows(damage.removed, &damage.removed_keys, "removed"),
        damage.other.clone(),
    ];
    format!(
        "  batch {} of run {}, table {}: {}",
        damage.batch,
        damage.run,
        damage.table,
        parts.into_iter().flatten().join("; ")
    )
}
