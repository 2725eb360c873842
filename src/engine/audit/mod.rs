//! Reads the archive again and compares it with the ledger's digests.

mod reader;
mod removals;

use itertools::Itertools;
use serde::Serialize;

use super::Failure;
use super::Place;
use super::session::{Role, Session};
use super::setback::unless_absent;
use crate::config::{Config, Job};
use crate::mysql::ident;
use crate::store::{BatchId, RunId, Store};
use crate::wording::with_noun;
use reader::Auditor;

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub job: String,
    /// The schemas that were read.
    pub archives: Vec<String>,
    pub batches: u64,
    /// Rows that are as they were verified.
    pub intact: u64,
    /// Those of them that have moved to a versions table.
    pub versions: u64,
    /// Rows that a restore has taken out of the archive since.
    pub restored: u64,
    pub damage: Vec<Damage>,
    /// What should have been checked and could not be, each in a sentence.
    pub unchecked: Vec<String>,
    /// Batches that have committed copies and wait for the job's next run. They are not checked.
    pub unfinished_batches: u64,
    #[serde(skip)]
    tables: Vec<String>,
}

/// What is wrong with one table's rows of one batch.
#[derive(Debug, Default, Serialize)]
pub struct Damage {
    pub batch: BatchId,
    pub run: RunId,
    pub table: String,
    pub changed: u64,
    pub removed: u64,
    pub changed_keys: Vec<String>,
    pub removed_keys: Vec<String>,
    /// Damage that no row can be named for.
    pub other: Option<String>,
}

impl Audit {
    pub fn passed(&self) -> bool {
        self.damage.is_empty() && self.unchecked.is_empty()
    }
}

/// `run` narrows it to one run's batches.
pub async fn audit(store: &Store, config: &Config, job: &Job, run: Option<RunId>) -> Result<Audit, Failure> {
    let former = former_jobs(store, config).await?;
    let mut audit = of_job(store, config, &job.name, run).await?;
    if run.is_none() && audit.batches == 0 && !former.is_empty() {
        audit.unchecked.push(format!(
            "The ledger has batches of jobs that are not in the config ({}), and this job may be one of them under a new \
             name. `rowferry audit` without --job checks them.",
            former.join(", ")
        ));
    }
    note_gaps(config, job, run, &mut audit, &[]).await?;
    Ok(audit)
}

/// The config's jobs, and then those that only the ledger still has.
pub async fn audit_all(store: &Store, config: &Config, run: Option<RunId>) -> Result<Vec<Audit>, Failure> {
    let mut audits = Vec::new();
    for name in config.jobs.keys().chain(&former_jobs(store, config).await?) {
        audits.push(of_job(store, config, name, run).await?);
    }
    let is_here = |audit: &&Audit| audit.archives.iter().any(|schema| schema == config.archive_schema());
    let checked = audits.iter().filter(is_here).flat_map(|audit| audit.tables.clone()).collect_vec();
    for (job, audit) in config.jobs.values().zip(&mut audits) {
        note_gaps(config, job, run, audit, &checked).await?;
    }
    Ok(audits)
}

async fn former_jobs(store: &Store, config: &Config) -> Result<Vec<String>, Failure> {
    let names = if store.open_existing().await? { store.archiving_jobs().await? } else { Vec::new() };
    Ok(names.into_iter().filter(|name| config.job(name).is_err()).collect())
}

async fn of_job(store: &Store, config: &Config, name: &str, run: Option<RunId>) -> Result<Audit, Failure> {
    let mut audit = Audit { job: name.to_owned(), ..Audit::default() };
    let job_id = if store.open_existing().await? { store.job_id(name).await? } else { None };
    let Some(job_id) = job_id else { return Ok(audit) };
    let coverage = store.coverage(job_id, run).await?;
    audit.unfinished_batches = coverage.unfinished_batches.cast_unsigned();
    if coverage.rows_reported > coverage.rows_listed {
        audit.unchecked.push(format!(
            "The job's runs archived {} whose batches have been deleted from the ledger, so those cannot be checked.",
            with_noun((coverage.rows_reported - coverage.rows_listed).cast_unsigned(), "row")
        ));
    }
    let (mut auditor, mut after) = (Auditor::new(store, config, audit).await?, 0);
    loop {
        let deposits = store.deposits(job_id, run, after).await?;
        let Some(last) = deposits.last() else { return Ok(auditor.finish().await) };
        after = last.id;
        for deposit in &deposits {
            auditor.batch(deposit).await?;
        }
    }
}

/// An audit that read nothing of the config's archive passes only if there was nothing to read. `checked` are the
/// tables there that the audits of other jobs have read.
async fn note_gaps(
    config: &Config,
    job: &Job,
    run: Option<RunId>,
    audit: &mut Audit,
    checked: &[String],
) -> Result<(), Failure> {
    let schema = config.archive_schema();
    if audit.batches > 0 && !audit.archives.iter().any(|read| read == schema) {
        audit.unchecked.push(format!(
            "Nothing in the config's archive, {schema}, was checked: these batches are in {}.",
            audit.archives.join(", ")
        ));
    } else if audit.batches == 0 && run.is_none() && !checked.contains(&job.root_table) && has_rows(config, job).await?
    {
        audit.unchecked.push(format!(
            "{schema}.{} has rows, and the ledger lists no completed batch of this job, so nothing was checked.",
            job.root_table
        ));
    }
    Ok(())
}

async fn has_rows(config: &Config, job: &Job) -> Result<bool, Failure> {
    let looked = async {
        let mut session = Session::open(&Place::Archive.route(config).from, Role::Scanner, None).await?;
        let rows = session.query(format!("SELECT 1 FROM {} LIMIT 1", ident(&job.root_table))).await;
        session.close().await;
        rows
    };
    Ok(unless_absent(looked.await)?.is_some_and(|rows| !rows.is_empty()))
}
