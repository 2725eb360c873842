//! Counts how much of a plan its runs have already carried out.

use std::collections::HashMap;

use super::reading::Plans;
use crate::mysql::{self, Connection, ident};
use crate::store::ledger::parse_tables;
use crate::store::{BatchId, BatchState, BatchTable, PlanId};

/// The rows that a plan's batches have deleted, according to the ledger.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of rows in completed batches, by table.
    pub completed: HashMap<String, u64>,
    /// Batches whose delete may or may not have committed.
    pub unfinished: HashMap<BatchId, Vec<BatchTable>>,
}

impl Usage {
    pub async fn read(connection: &mut Connection, schema: &str, plan: PlanId) -> mysql::Result<Self> {
        let (schema, mut usage) = (ident(schema), Self::default());
        let sql = format!(
            "SELECT b.id, b.state, b.tables FROM (SELECT DISTINCT pass_id FROM {schema}.rowferry_run WHERE plan_id = {plan}) r \
             STRAIGHT_JOIN {schema}.rowferry_batch b ON b.pass_id = r.pass_id WHERE b.state <> 3 AND b.tables IS NOT NULL"
        );
        mysql::for_each(connection, sql, |row| {
            let (id, tables) = (row.parse(0)?, parse_tables(row, 2)?);
            match row.parse::<i8>(1)? == BatchState::Completed as i8 {
                true => usage.complete(id, &tables),
                false => drop(usage.unfinished.insert(id, tables)),
            }
            Ok(())
        })
        .await?;
        Ok(usage)
    }

    pub fn complete(&mut self, batch: BatchId, tables: &[BatchTable]) {
        self.unfinished.remove(&batch);
        for table in tables {
            *self.completed.entry(table.table.clone()).or_default() += table.rows;
        }
    }

    /// The number of rows of a table that have been deleted or may have been.
    pub fn max_deleted(&self, table: &str) -> u64 {
        let unfinished = self.unfinished.values().flatten().filter(|part| part.table == table);
        self.completed.get(table).unwrap_or(&0) + unfinished.map(|part| part.rows).sum::<u64>()
    }
}

impl Plans<'_> {
    pub async fn usage(self, plan: PlanId) -> mysql::Result<Usage> {
        Usage::read(&mut *self.store.connection().await?, &self.store.endpoint.database, plan).await
    }
}
