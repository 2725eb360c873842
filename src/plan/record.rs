//! The record of a plan: what was approved, by whom, and what its runs then did.

use serde::Serialize;

use super::PlanDetails;
use crate::mysql;
use crate::store::{Run, Store};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Record {
    #[serde(flatten)]
    pub details: PlanDetails,
    /// The plan's runs, oldest first. All except the last one ended before they had finished.
    pub runs: Vec<Run>,
    /// The reviewed and the actual number of rows for each table, in copy order.
    pub counts: Vec<Count>,
    /// The number of batches that are in progress or waiting to be recovered. `actual` does not include their rows.
    pub unfinished_batches: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Count {
    pub table: String,
    pub reviewed: u64,
    /// The number of rows that completed batches have deleted from the source.
    pub actual: u64,
}

impl Record {
    pub async fn read(store: &Store, details: PlanDetails) -> mysql::Result<Self> {
        let (id, tables) = (details.plan.id, &details.plan.tables);
        let usage = store.plans().usage(id).await?;
        let actual = |table: &String| usage.completed.get(table).copied().unwrap_or(0);
        let counts = tables
            .iter()
            .map(|table| Count { table: table.table.clone(), reviewed: table.rows, actual: actual(&table.table) })
            .collect();
        Ok(Self { runs: store.runs().of_plan(id).await?, counts, unfinished_batches: usage.unfinished.len(), details })
    }

    pub fn actual(&self) -> u64 {
        self.counts.iter().map(|count| count.actual).sum()
    }
}
