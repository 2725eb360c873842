use serde::{Deserialize, Serialize};

use super::Plan;
use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql;
use crate::schema::Footing;
use crate::store::{RunId, is_ahead};

/// The servers and table definitions that a plan was made for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Basis {
    pub source: Footing,
    /// Without tables for a purge, which writes to none.
    pub destination: Footing,
}

impl Basis {
    pub async fn read(config: &Config, job: &Job, mode: Mode) -> mysql::Result<Self> {
        let graph = Graph::new(job);
        let read: Vec<&str> = graph.tables.iter().map(|table| table.name.as_str()).collect();
        let written: Vec<&str> = graph.copy_order().map(|table| read[table]).filter(|_| mode.copies()).collect();
        let destination = if mode.copies() { config.destination.endpoint.clone() } else { config.tracking() };
        let (source, destination) =
            tokio::try_join!(Footing::read(&config.source.endpoint, &read), Footing::read(&destination, &written))?;
        Ok(Self { source, destination })
    }

    pub fn changes_since(&self, then: &Self) -> Vec<String> {
        let source = self.source.changes_since(&then.source, "source");
        [source, self.destination.changes_since(&then.destination, "destination")].concat()
    }
}

impl Plan {
    /// How the job and its archive differ from those that the plan was made for.
    pub fn change_in(&self, config: &Config, job: &Job) -> Option<String> {
        let edited = "the job was edited: its root table, filter or relations are no longer those of the plan";
        ((job.fingerprint() != self.job_fingerprint).then(|| edited.to_owned()))
            .or_else(|| self.binding.weaker_verification(job).filter(|_| self.mode.copies()))
            .or_else(|| self.binding.other_archive(config).filter(|_| self.mode.copies() || self.copies() > 0))
    }
}

impl crate::store::Store {
    /// How the job, the servers or the tables differ from those that the plan was made for. It asks both servers.
    pub async fn change_under(&self, plan: &Plan, config: &Config, job: &Job) -> mysql::Result<Option<String>> {
        if let Some(change) = plan.change_in(config, job) {
            return Ok(Some(change));
        }
        let Some(then) = self.plan_basis(plan.id).await? else { return Ok(None) };
        let now = Basis::read(config, job, plan.mode).await?;
        let mut changes = now.changes_since(&then);
        let added = now.source.delete_triggers.iter().filter(|trigger| !then.source.delete_triggers.contains(trigger));
        changes.extend(added.map(|trigger| format!("the DELETE trigger {trigger} was added or changed")));
        if plan.clock.is_some_and(|clock| is_ahead(clock, now.source.now)) {
            changes.push("the source's clock has been set back to before the plan's".to_owned());
        }
        changes.extend(self.copies_withdrawn(plan).await?);
        Ok((!changes.is_empty()).then(|| changes.join("; ")))
    }

    /// A restore takes copies out of the archive. A purge that was approved because of them would lose those rows for good.
    async fn copies_withdrawn(&self, plan: &Plan) -> mysql::Result<Option<String>> {
        let sql = "SELECT r.id FROM rowferry_plan p STRAIGHT_JOIN rowferry_run r STRAIGHT_JOIN rowferry_batch b ON b.run_id = r.id \
            WHERE p.id = ? AND r.mode = 'restore' AND (r.ended_at IS NULL OR r.ended_at >= p.created_at) \
            AND b.state IN (1, 2) AND JSON_CONTAINS(b.tables, ?) LIMIT 1";
        for table in plan.tables.iter().filter(|table| table.copies.is_some_and(|copies| copies > 0)) {
            let entry = serde_json::json!([{"table": table.table}]).to_string();
            let found: Option<RunId> =
                sqlx::query_scalar(sql).bind(plan.id).bind(entry).fetch_optional(&self.pool).await?;
            if let Some(run) = found {
                return Ok(Some(format!(
                    "run {run} restored rows of {}, so the archive may lack copies that the plan counted",
                    table.table
                )));
            }
        }
        Ok(None)
    }
}
