use itertools::Itertools;

use super::{Failure, find};
use crate::config::{Config, Job, Mode};
use crate::store::{RestoreSelection, RunId, Store};

/// Refuses a key or a run that cannot be what was meant, and gives the keys as the database spells them.
pub async fn restorable(
    store: &Store,
    config: &Config,
    job: &Job,
    asked: RestoreSelection,
) -> Result<RestoreSelection, Failure> {
    match asked {
        RestoreSelection::Where(_) => Ok(asked),
        RestoreSelection::Run(id) => check_run(store, job, id).await.map(|()| asked),
        RestoreSelection::Keys(typed) => {
            let mut keys = Vec::new();
            for key in &typed {
                let root = find(store, config, job, key).await?;
                if !root.in_archive && !root.in_source {
                    return Err(Failure::Other(format!(
                        "row {} of {} is in neither the archive nor the source, and nothing has changed",
                        root.key, root.table
                    )));
                }
                keys.push(root.key);
            }
            Ok(RestoreSelection::Keys(keys.into_iter().unique().collect()))
        }
    }
}

async fn check_run(store: &Store, job: &Job, id: RunId) -> Result<(), Failure> {
    let run = if store.open_existing().await? { store.run(id).await? } else { None };
    Err(Failure::Usage(match run {
        None => format!("there is no run {id}"),
        Some(run) if run.job != job.name => format!("run {id} belongs to job {}, not to {}", run.job, job.name),
        Some(run) if run.mode != Mode::Archive => {
            format!("run {id} was a {}, and only an archive run can be undone", run.mode)
        }
        Some(_) => return Ok(()),
    }))
}
