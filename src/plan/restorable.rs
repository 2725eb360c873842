use itertools::Itertools;

use super::{Failure, find};
use crate::config::{Config, Filter, Job, Mode};
use crate::engine::other_source;
use crate::preflight;
use crate::store::admission::Refusal;
use crate::store::sources::IfSilent;
use crate::store::{RestoreSelection, RunId, Store};

/// What a restore is to take.
pub struct Restorable {
    /// With keys as the database spells them.
    pub selection: RestoreSelection,
    /// With the archive that has those roots, which the job may have left for another since.
    pub config: Config,
}

/// Refuses a key, a run or a condition that cannot be what was meant.
pub async fn restorable(
    store: &Store,
    config: &Config,
    job: &Job,
    asked: RestoreSelection,
) -> Result<Restorable, Failure> {
    if store.open_existing().await? {
        // Until then, records from before migration 5 would count as this source's.
        store.register_source(config, IfSilent::GoByAddress).await?;
    }
    let (selection, archive) = match asked {
        RestoreSelection::Where(ref condition) => {
            check_condition(config, job, condition).await?;
            (asked, None)
        }
        RestoreSelection::Run(id) => (asked, Some(archive_of_run(store, config, job, id).await?)),
        RestoreSelection::Keys(typed) => {
            let mut roots = Vec::new();
            for key in &typed {
                let root = find(store, config, job, key).await?;
                if !root.in_archive && !root.in_source {
                    return Err(Failure::Other(format!(
                        "row {} of {} is in neither the archive nor the source, and nothing has changed",
                        root.key, root.table
                    )));
                }
                roots.push(root);
            }
            let archives = roots.iter().filter(|root| root.in_archive).map(|root| root.archive_schema.clone()).unique();
            let archive = archives.at_most_one().map_err(|mut archives| {
                Failure::Usage(format!(
                    "these keys are in several archives ({}): restore those of each in turn",
                    archives.join(", ")
                ))
            })?;
            (RestoreSelection::Keys(roots.into_iter().map(|root| root.key).unique().collect()), archive)
        }
    };
    Ok(Restorable { selection, config: config.with_archive(archive.as_deref().unwrap_or(config.archive_schema())) })
}

async fn check_condition(config: &Config, job: &Job, condition: &str) -> Result<(), Failure> {
    let filter = Filter::parse(condition).map_err(|why| Failure::Usage(format!("--where: {why}")))?;
    let report = preflight::check_condition(&config.destination.endpoint, &job.root_table, &filter).await;
    if report.passed() { Ok(()) } else { Err(Failure::Checks(report)) }
}

async fn archive_of_run(store: &Store, config: &Config, job: &Job, id: RunId) -> Result<String, Failure> {
    let run = if store.open_existing().await? { store.run(id).await? } else { None };
    let run = run.ok_or_else(|| Failure::Usage(format!("there is no run {id}")))?;
    if run.job != job.name {
        return Err(Failure::Usage(format!("run {id} belongs to job {}, not to {}", run.job, job.name)));
    } else if run.mode != Mode::Archive {
        return Err(Failure::Usage(format!("run {id} was a {}, and only an archive run can be undone", run.mode)));
    }
    let own = store.recognize(config, IfSilent::Fail).await?;
    if !run.binding.is_for(&own) {
        let why = other_source(&format!("the rows of run {id}"), run.binding.source_name(), &own.place());
        return Err(Refusal::OtherSource(why).into());
    }
    Ok(run.binding.archive_schema)
}
