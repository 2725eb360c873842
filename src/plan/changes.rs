//! Finds what has changed since a plan was built: in the config, in the tables, or in the archive.

use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql;
use crate::schema::SchemaFingerprint;
use crate::store::ledger::is_in_future;
use crate::store::plans::{Basis, Plan};
use crate::store::{Binding, Store};

/// Reads the identity of both servers and the definitions of the job's tables.
pub(super) async fn read_basis(config: &Config, job: &Job, mode: Mode) -> mysql::Result<Basis> {
    let graph = Graph::new(job);
    let read: Vec<&str> = graph.tables.iter().map(|table| table.name.as_str()).collect();
    let written: Vec<&str> = graph.copy_order().map(|table| read[table]).filter(|_| mode.copies()).collect();
    let destination = if mode.copies() { config.destination.endpoint.clone() } else { config.tracking.clone() };
    let (source, destination) = tokio::try_join!(
        SchemaFingerprint::read(&config.source.endpoint, &read),
        SchemaFingerprint::read(&destination, &written)
    )?;
    Ok(Basis { source, destination })
}

impl Basis {
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let source = self.source.changes_since(&earlier.source, "source");
        [source, self.destination.changes_since(&earlier.destination, "destination")].concat()
    }
}

/// Describes how the config verifies less strictly than when a run or plan was created, or uses another archive.
/// `needs_archive` says whether the run or plan depends on the contents of the archive.
pub fn config_change(binding: &Binding, config: &Config, job: &Job, mode: Mode, needs_archive: bool) -> Option<String> {
    let weaker_verification = binding.weaker_verification(job).filter(|_| mode.copies());
    weaker_verification.or_else(|| binding.other_archive(config).filter(|_| needs_archive))
}

impl Plan {
    /// Describes how the job or its archive has changed since the plan was created.
    pub fn config_change(&self, config: &Config, job: &Job) -> Option<String> {
        let edited = "the job was edited: its root table, filter or relations differ from those in the plan";
        ((job.fingerprint() != self.job_fingerprint).then(|| edited.to_owned()))
            .or_else(|| config_change(&self.binding, config, job, self.mode, self.mode.copies() || self.copies() > 0))
    }
}

/// Describes how the job, the servers or the tables have changed since the plan was built. It queries both servers.
pub(super) async fn find_change(
    store: &Store,
    plan: &Plan,
    config: &Config,
    job: &Job,
) -> mysql::Result<Option<String>> {
    if let Some(change) = plan.config_change(config, job) {
        return Ok(Some(change));
    }
    let Some(earlier) = store.plans().basis(plan.id).await? else { return Ok(None) };
    let now = read_basis(config, job, plan.mode).await?;
    let mut changes = now.changes_since(&earlier);
    let added = now.source.delete_triggers.iter().filter(|trigger| !earlier.source.delete_triggers.contains(trigger));
    changes.extend(added.map(|trigger| format!("the DELETE trigger {trigger} was added or changed")));
    if plan.clock.is_some_and(|clock| is_in_future(clock, now.source.now)) {
        changes.push("the source's clock has been set back to before the plan's cutoff time".to_owned());
    }
    changes.extend(restored_copies(store, plan).await?);
    Ok((!changes.is_empty()).then(|| changes.join("; ")))
}

/// Reports a restore that may have removed copies from the archive. A purge that was approved because of those copies
/// would lose the rows permanently.
async fn restored_copies(store: &Store, plan: &Plan) -> mysql::Result<Option<String>> {
    for table in plan.tables.iter().filter(|table| table.copies.is_some_and(|copies| copies > 0)) {
        if let Some(run) = store.plans().restore_since(plan.id, &table.table).await? {
            return Ok(Some(format!(
                "run {run} restored rows of {}, so some copies that the plan counted may be missing from the archive",
                table.table
            )));
        }
    }
    Ok(None)
}
