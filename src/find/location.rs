//! Looks for a root row in the source and in the archive, and lists the batches that moved it.

use itertools::Itertools;
use serde::Serialize;

use super::Place;
use super::key_probe::{KeyProbe, Located};
use crate::config::{Config, Job};
use crate::error::Failure;
use crate::mysql::ErrorClass;
use crate::source;
use crate::store::Store;
use crate::store::ledger::Move;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct RowLocation {
    pub job: String,
    pub table: String,
    /// The row's key. If the row exists, the key is spelled as the database stores it.
    pub key: String,
    pub in_source: bool,
    pub in_archive: bool,
    /// The archive schema that has the row, which may be one that the job used earlier. If no archive has the row, this
    /// is the config's archive schema.
    pub archive_schema: String,
    /// The batches that copied, deleted or restored the row, with the latest first.
    pub moves: Vec<Move>,
}

/// Fails with [`Failure::Usage`] if the text cannot be a key of the job's root table.
pub async fn find(store: &Store, config: &Config, job: &Job, text: &str) -> Result<RowLocation, Failure> {
    let (source, archive) =
        tokio::try_join!(look_up(config, job, Place::Source, text), look_up(config, job, Place::Archive, text))?;
    let is_there = |lookup: &Option<Lookup>| lookup.as_ref().is_some_and(|(_, located)| located.is_there);
    let (in_source, mut in_archive) = (is_there(&source), is_there(&archive));
    let mut lookups =
        [source, archive].into_iter().flatten().sorted_by_key(|(_, located)| located.is_there).collect_vec();
    let Some((probe, located)) = lookups.last_mut() else {
        return Err(Failure::Other(format!("table {} was not found in the source or in the archive", job.root_table)));
    };
    let (mut key, mut moves) = (located.text.clone(), Vec::new());
    if store.exists().await?
        && let Some(job_id) = store.jobs().id(&job.name).await?
    {
        if let Some(resembles) = probe.resembles(located).filter(|_| !located.is_there) {
            let candidates = store.moves().roots_near(job_id, &key, resembles).await?;
            key = probe.find_equal_key(located, &candidates).await?.unwrap_or(key);
        }
        moves = store.moves().of_root(job_id, &key).await?;
        if moves.is_empty() && in_archive {
            moves.extend(store.moves().of_row(job_id, &job.root_table, &located.key).await?);
        }
    }
    let (mut archive_schema, mut earlier_schemas) = (config.archive_schema().to_owned(), Vec::new());
    for moved in &mut moves {
        moved.is_from_other_source = !source::matches(store, config, &moved.binding).await?;
        let has_copy = moved.mode.copies_to_archive() && !moved.is_from_other_source;
        earlier_schemas.extend(has_copy.then(|| moved.binding.archive_schema.clone()));
    }
    for schema in earlier_schemas.into_iter().unique().filter(|schema| schema != config.archive_schema()) {
        if !in_archive {
            let older_lookup = look_up(&config.with_archive(&schema), job, Place::Archive, &key).await?;
            if is_there(&older_lookup) {
                (in_archive, archive_schema) = (true, schema);
            }
            lookups.extend(older_lookup);
        }
    }
    for (probe, _) in lookups {
        probe.close().await;
    }
    let (job, table) = (job.name.clone(), job.root_table.clone());
    Ok(RowLocation { job, table, key, in_source, in_archive, archive_schema, moves })
}

/// Returns a result for each job whose root table can have such a key. Fails with [`Failure::Usage`] if none can.
pub async fn find_in(store: &Store, config: &Config, jobs: &[&Job], text: &str) -> Result<Vec<RowLocation>, Failure> {
    let (mut found, mut invalid_key) = (Vec::new(), None);
    for job in jobs {
        match find(store, config, job, text).await {
            Err(failure @ Failure::Usage(_)) => invalid_key = Some(failure),
            location => found.push(location?),
        }
    }
    invalid_key.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

type Lookup = (KeyProbe, Located);

/// Returns `None` if the table does not exist there. For example, a job that only purges has no archive table.
async fn look_up(config: &Config, job: &Job, place: Place, text: &str) -> Result<Option<Lookup>, Failure> {
    let mut probe = match KeyProbe::open(&place.side(config), &job.root_table, &job.primary_key).await {
        Err(error) if error.is(ErrorClass::Missing) => return Ok(None),
        probe => probe?,
    };
    let located = probe.locate(text).await?;
    Ok(Some((probe, located)))
}
