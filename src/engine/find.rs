//! Says where a root is now, by looking at both sides, and which batches moved it.

use itertools::Itertools;
use serde::Serialize;

use super::Failure;
use super::family::Place;
use super::key_probe::{KeyProbe, Located};
use crate::config::{Config, Job};
use crate::mysql::ErrorClass;
use crate::store::Store;
use crate::store::trail::Move;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Whereabouts {
    pub job: String,
    pub table: String,
    /// As the database spells it, where it has the row.
    pub key: String,
    pub in_source: bool,
    pub in_archive: bool,
    /// The archive that has it, which may be one that the job used before. Else the config's.
    pub archive_schema: String,
    /// Latest first.
    pub moves: Vec<Move>,
}

/// Fails with [`Failure::Usage`] if the text cannot be a key of the job's root table.
pub async fn find(store: &Store, config: &Config, job: &Job, text: &str) -> Result<Whereabouts, Failure> {
    let (source, archive) =
        tokio::try_join!(look(config, job, Place::Source, text), look(config, job, Place::Archive, text))?;
    let is_there = |seen: &Option<Seen>| seen.as_ref().is_some_and(|(_, located)| located.is_there);
    let (in_source, mut in_archive) = (is_there(&source), is_there(&archive));
    let mut seen = [source, archive].into_iter().flatten().sorted_by_key(|(_, located)| located.is_there).collect_vec();
    let Some((probe, located)) = seen.last_mut() else {
        return Err(Failure::Other(format!("table {} is on neither side", job.root_table)));
    };
    let (mut key, mut moves) = (located.text.clone(), Vec::new());
    if store.open_existing().await?
        && let Some(job_id) = store.job_id(&job.name).await?
    {
        if let Some(resembles) = probe.resembles(located).filter(|_| !located.is_there) {
            let candidates = store.roots_near(job_id, &key, resembles).await?;
            key = probe.spelling_among(located, &candidates).await?.unwrap_or(key);
        }
        moves = store.moves_of_root(job_id, &key).await?;
        if moves.is_empty() && in_archive {
            moves.extend(store.move_of_row(job_id, &job.root_table, &located.key).await?);
        }
    }
    let (mut archive_schema, mut earlier) = (config.archive_schema().to_owned(), Vec::new());
    for moved in &mut moves {
        moved.is_from_other_source = !store.is_about_source(&moved.binding, config).await?;
        let has_copy = moved.mode.copies_to_archive() && !moved.is_from_other_source;
        earlier.extend(has_copy.then(|| moved.binding.archive_schema.clone()));
    }
    for schema in earlier.into_iter().unique().filter(|schema| schema != config.archive_schema()) {
        if !in_archive {
            let there = look(&config.with_archive(&schema), job, Place::Archive, &key).await?;
            if is_there(&there) {
                (in_archive, archive_schema) = (true, schema);
            }
            seen.extend(there);
        }
    }
    for (probe, _) in seen {
        probe.close().await;
    }
    let (job, table) = (job.name.clone(), job.root_table.clone());
    Ok(Whereabouts { job, table, key, in_source, in_archive, archive_schema, moves })
}

/// One answer for each of the jobs whose root table can have such a key. Fails with [`Failure::Usage`] if none can.
pub async fn find_in(store: &Store, config: &Config, jobs: &[&Job], text: &str) -> Result<Vec<Whereabouts>, Failure> {
    let (mut found, mut misfit) = (Vec::new(), None);
    for job in jobs {
        match find(store, config, job, text).await {
            Err(failure @ Failure::Usage(_)) => misfit = Some(failure),
            whereabouts => found.push(whereabouts?),
        }
    }
    misfit.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

type Seen = (KeyProbe, Located);

/// `None` where the side has no such table, as the archive of a job that only purges has not.
async fn look(config: &Config, job: &Job, place: Place, text: &str) -> Result<Option<Seen>, Failure> {
    let mut probe = match KeyProbe::open(&place.route(config).from, &job.root_table, &job.primary_key).await {
        Err(setback) if setback.is(ErrorClass::Missing) => return Ok(None),
        probe => probe?,
    };
    let located = probe.locate(text).await?;
    Ok(Some((probe, located)))
}
