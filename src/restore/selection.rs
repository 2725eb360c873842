//! Checks what a user has asked to restore, and finds the archive that has it.

use itertools::Itertools;

use super::direction::parse_condition;
use super::integrity::other_source;
use crate::config::{Config, Job, Mode};
use crate::error::{Failure, Refusal};
use crate::find::find;
use crate::preflight;
use crate::source::{self, IfUnreachable};
use crate::store::{RestoreSelection, RunId, Store};

/// The rows to restore, and the archive that has them.
pub struct RestoreTarget {
    /// The selection, with its keys spelled as the database stores them.
    pub selection: RestoreSelection,
    /// The config, pointed at the archive that has those rows. The job may have changed to another archive since.
    pub config: Config,
}

/// Finds the archive to restore from. Fails if a key, the run or the condition is not valid for this job.
pub async fn find_target(
    store: &Store,
    config: &Config,
    job: &Job,
    requested: RestoreSelection,
) -> Result<RestoreTarget, Failure> {
    if store.migrate_existing().await? {
        // Records from before migration 5 name no source. Until a source is registered, they would count as belonging
        // to this one.
        source::register(store, config, IfUnreachable::AssumeLastSeen).await?;
    }
    let (selection, archive) = match requested {
        RestoreSelection::Where(ref condition) => {
            check_condition(config, job, condition).await?;
            (requested, None)
        }
        RestoreSelection::Run(id) => (requested, Some(archive_of_run(store, config, job, id).await?)),
        RestoreSelection::Keys(keys) => {
            let mut roots = Vec::new();
            for key in &keys {
                let root = find(store, config, job, key).await?;
                if !root.in_archive && !root.in_source {
                    return Err(Failure::Other(format!(
                        "row {} of {} is in neither the archive nor the source. Nothing was changed",
                        root.key, root.table
                    )));
                }
                roots.push(root);
            }
            let archives = roots.iter().filter(|root| root.in_archive).map(|root| root.archive_schema.clone()).unique();
            let archive = archives.at_most_one().map_err(|mut archives| {
                Failure::Usage(format!(
                    "these rows are in several archives ({}). Run a separate restore for the keys of each archive",
                    archives.join(", ")
                ))
            })?;
            (RestoreSelection::Keys(roots.into_iter().map(|root| root.key).unique().collect()), archive)
        }
    };
    Ok(RestoreTarget { selection, config: config.with_archive(archive.as_deref().unwrap_or(config.archive_schema())) })
}

async fn check_condition(config: &Config, job: &Job, condition: &str) -> Result<(), Failure> {
    let filter = parse_condition(condition)?;
    let report = preflight::check_condition(&config.destination.endpoint, &job.root_table, &filter).await;
    if report.passed() { Ok(()) } else { Err(Failure::Checks(report)) }
}

async fn archive_of_run(store: &Store, config: &Config, job: &Job, id: RunId) -> Result<String, Failure> {
    let run = if store.exists().await? { store.runs().get(id).await? } else { None };
    let run = run.ok_or_else(|| Failure::Usage(format!("there is no run {id}")))?;
    if run.job != job.name {
        return Err(Failure::Usage(format!("run {id} belongs to job {}, not to {}", run.job, job.name)));
    } else if run.mode != Mode::Archive {
        return Err(Failure::Usage(format!(
            "run {id} was a {} run, and only the rows of an archive run can be restored",
            run.mode
        )));
    }
    let current_source = source::identify(store, config, IfUnreachable::Fail).await?;
    if !run.binding.is_for(&current_source) {
        let reason =
            other_source(&format!("the rows of run {id}"), run.binding.source_name(), &current_source.location());
        return Err(Refusal::OtherSource(reason).into());
    }
    Ok(run.binding.archive_schema)
}
