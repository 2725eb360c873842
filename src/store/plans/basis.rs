use serde::{Deserialize, Serialize};

use super::Plan;
use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql;
use crate::schema::Footing;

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
    /// How the job differs from the one that the plan was made for.
    pub fn change_in(&self, job: &Job) -> Option<String> {
        let edited = "the job was edited: its root table, filter or relations are no longer those of the plan";
        (job.fingerprint() != self.job_fingerprint).then(|| edited.to_owned())
    }
}

impl crate::store::Store {
    /// How the job, the servers or the tables differ from those that the plan was made for. It asks both servers.
    pub async fn change_under(&self, plan: &Plan, config: &Config, job: &Job) -> mysql::Result<Option<String>> {
        if let Some(change) = plan.change_in(job) {
            return Ok(Some(change));
        }
        let Some(then) = self.plan_basis(plan.id).await? else { return Ok(None) };
        let changes = Basis::read(config, job, plan.mode).await?.changes_since(&then);
        Ok((!changes.is_empty()).then(|| changes.join("; ")))
    }
}
