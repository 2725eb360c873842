//! What was approved, by whom, and what then happened.

use serde::Serialize;

use super::Dossier;
use crate::mysql;
use crate::store::{Run, Store};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Record {
    #[serde(flatten)]
    pub dossier: Dossier,
    /// Oldest first. All but the last were cut short.
    pub runs: Vec<Run>,
    /// In copy order.
    pub counts: Vec<Count>,
    /// Batches that are under way, or wait to be settled. Their rows are not in `actual`.
    pub unfinished_batches: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Count {
    pub table: String,
    pub reviewed: u64,
    /// Deleted from the source, by the ledger's completed batches.
    pub actual: u64,
}

impl Record {
    pub async fn read(store: &Store, dossier: Dossier) -> mysql::Result<Self> {
        let (id, tables) = (dossier.plan.id, &dossier.plan.tables);
        let usage = store.plan_usage(id).await?;
        let actual = |table: &String| usage.completed.get(table).copied().unwrap_or(0);
        let counts = tables
            .iter()
            .map(|table| Count { table: table.table.clone(), reviewed: table.rows, actual: actual(&table.table) })
            .collect();
        Ok(Self { runs: store.runs_of_plan(id).await?, counts, unfinished_batches: usage.unfinished.len(), dossier })
    }

    pub fn actual(&self) -> u64 {
        self.counts.iter().map(|count| count.actual).sum()
    }
}
