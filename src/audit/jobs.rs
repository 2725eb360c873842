//! Audits jobs, and reports anything that should have been checked but could not be.

use itertools::Itertools;

use super::Audit;
use super::batches::Auditor;
use crate::archive::Archive;
use crate::config::{Config, Job};
use crate::error::{Failure, unless_absent};
use crate::store::{BatchId, RunId, Store};
use crate::wording::pluralize;

/// Audits one job. If `run` is given, only that run's batches are checked.
pub async fn audit(store: &Store, config: &Config, job: &Job, run: Option<RunId>) -> Result<Audit, Failure> {
    let former = former_jobs(store, config).await?;
    let mut audit = audit_job(store, config, &job.name, run).await?;
    if run.is_none() && audit.batches == 0 && !former.is_empty() {
        audit.unchecked.push(format!(
            "The tracking tables have batches of jobs that are not in the config ({}). This job may be one of them \
             under a new name. To check them, run `rowferry audit` without --job.",
            former.join(", ")
        ));
    }
    report_unchecked(config, job, run, &mut audit, &[]).await?;
    Ok(audit)
}

/// Audits the config's jobs, and then the jobs that exist only in the tracking tables.
pub async fn audit_all(store: &Store, config: &Config, run: Option<RunId>) -> Result<Vec<Audit>, Failure> {
    let mut audits = Vec::new();
    for name in config.jobs.keys().chain(&former_jobs(store, config).await?) {
        audits.push(audit_job(store, config, name, run).await?);
    }
    let is_in_config_archive = |audit: &&Audit| audit.archives.iter().any(|schema| schema == config.archive_schema());
    let checked = audits.iter().filter(is_in_config_archive).flat_map(|audit| audit.tables.clone()).collect_vec();
    for (job, audit) in config.jobs.values().zip(&mut audits) {
        report_unchecked(config, job, run, audit, &checked).await?;
    }
    Ok(audits)
}

async fn former_jobs(store: &Store, config: &Config) -> Result<Vec<String>, Failure> {
    let names = if store.exists().await? { store.jobs().with_archived_rows().await? } else { Vec::new() };
    Ok(names.into_iter().filter(|name| config.job(name).is_err()).collect())
}

async fn audit_job(store: &Store, config: &Config, name: &str, run: Option<RunId>) -> Result<Audit, Failure> {
    let mut audit = Audit { job: name.to_owned(), ..Audit::default() };
    let job_id = if store.exists().await? { store.jobs().id(name).await? } else { None };
    let Some(job_id) = job_id else { return Ok(audit) };
    let coverage = store.inventory().coverage(job_id, run).await?;
    audit.unfinished_batches = coverage.unfinished_batches.cast_unsigned();
    if coverage.rows_reported > coverage.rows_listed {
        audit.unchecked.push(format!(
            "The job's runs archived {} that cannot be checked, because the records of their batches have been \
             deleted from the tracking tables.",
            pluralize((coverage.rows_reported - coverage.rows_listed).cast_unsigned(), "row")
        ));
    }
    let (mut auditor, mut after) = (Auditor::new(store, config, audit).await?, BatchId(0));
    loop {
        let batches = store.inventory().batches(job_id, run, after).await?;
        let Some(last) = batches.last() else { return Ok(auditor.finish().await) };
        after = last.id;
        for batch in &batches {
            auditor.batch(batch).await?;
        }
    }
}

/// An audit that read nothing from the config's archive passes only if there was nothing to read. `checked` are the
/// tables of that archive that the audits of other jobs have read.
async fn report_unchecked(
    config: &Config,
    job: &Job,
    run: Option<RunId>,
    audit: &mut Audit,
    checked: &[String],
) -> Result<(), Failure> {
    let schema = config.archive_schema();
    if audit.batches > 0 && !audit.archives.iter().any(|read| read == schema) {
        audit.unchecked.push(format!(
            "Nothing in the config's archive, {schema}, was checked, because these batches were archived to {}.",
            audit.archives.join(", ")
        ));
    } else if audit.batches == 0 && run.is_none() && !checked.contains(&job.root_table) && has_rows(config, job).await?
    {
        audit.unchecked.push(format!(
            "{schema}.{} has rows, but the tracking tables list no completed batch of this job, so nothing was \
             checked.",
            job.root_table
        ));
    }
    Ok(())
}

async fn has_rows(config: &Config, job: &Job) -> Result<bool, Failure> {
    let query = async {
        let mut archive = Archive::new(config, None).open_reader().await?;
        let has_rows = archive.has_rows(&job.root_table).await;
        archive.close().await;
        has_rows
    };
    Ok(unless_absent(query.await)?.unwrap_or(false))
}
