use itertools::Itertools;

use super::{Failure, Globals, Outcome};
use crate::audit::{Audit, Damage};
use crate::exit_code::ExitCode;
use crate::store::{RunId, Store};
use crate::wording::pluralize;

/// Check that archived rows have not been changed or removed since they were verified (read-only)
#[derive(clap::Args)]
pub struct Args {
    /// Check only the batches of this run
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (store, job) = (Store::new(&config), globals.optional_job(&config)?);
    let audits = match job {
        Some(job) => crate::audit::audit(&store, &config, job, args.run).await.map(|audit| vec![audit]),
        None => crate::audit::audit_all(&store, &config, args.run).await,
    };
    store.close().await;
    let mut audits = audits?;
    if let Some(run) = args.run {
        audits.retain(|audit| audit.batches > 0 || !audit.passed());
        if audits.is_empty() {
            return Err(Failure::new(
                ExitCode::Usage,
                format!("run {run} has not written any batch to the archive for these jobs"),
            ));
        }
    }
    let intact = audits.iter().all(Audit::passed);
    globals
        .report(&serde_json::json!({ "intact": intact, "jobs": audits }), || audits.iter().map(text).join("\n\n"))?;
    if intact { Ok(()) } else { Err(Failure::reported(ExitCode::Verification)) }
}

fn text(audit: &Audit) -> String {
    let Audit { job, damage, unchecked, .. } = audit;
    let (rows, batches) = (pluralize(audit.intact, "row"), pluralize(audit.batches, "batch"));
    let (archives, damaged) = (audit.archives.join(", "), damage.iter().map(|damage| damage.batch).dedup().count());
    let head = match (audit.batches, damaged, unchecked.len()) {
        (0, _, 0) => format!("Job {job} has no completed batches, so there is nothing in the archive to check."),
        (0, ..) => format!("Job {job}: the archive was NOT checked."),
        (_, 0, 0) => format!("Job {job}: the archive is intact, with {rows} in {batches} (schema {archives})."),
        (_, 0, _) => format!(
            "Job {job}: the archive was NOT checked in full. The part that was checked is intact, with {rows} in \
             {batches} (schema {archives})."
        ),
        _ => {
            format!(
                "Job {job}: the archive has CHANGED in {damaged} of {batches} (schema {archives}). Still intact: \
                 {rows}."
            )
        }
    };
    let counts = [
        ("Of those, kept in versions tables", audit.versions, "row"),
        ("Archived but restored since", audit.restored, "row"),
        ("Unfinished, and not checked until the job's next run recovers them", audit.unfinished_batches, "batch"),
    ];
    let counts = counts.iter().filter(|(_, count, _)| *count > 0);
    let head = head + &counts.map(|(what, count, noun)| format!(" {what}: {}.", pluralize(*count, noun))).join("");
    let damage = (!damage.is_empty()).then(|| {
        format!(
            "{}\n\nRowferry does not change rows after archiving them. Recover these rows from a backup of the \
             archive.",
            damage.iter().map(line).join("\n")
        )
    });
    [head].into_iter().chain(unchecked.iter().cloned()).chain(damage).join("\n\n")
}

fn line(damage: &Damage) -> String {
    let rows = |count: u64, keys: &[String], what| {
        let more = if count > keys.len() as u64 { ", …" } else { "" };
        (count > 0).then(|| format!("{} {what} ({}{more})", pluralize(count, "row"), keys.join(", ")))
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
