//! What the runs of a plan have done with it.

use std::collections::HashMap;

use sqlx::AssertSqlSafe;

use super::PlanId;
use crate::mysql::{self, Connection, ident};
use crate::store::stored::parse_tables;
use crate::store::{BatchId, BatchState, BatchTable, Run, Store};

/// The rows that a plan's batches have taken, by the ledger.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Usage {
    /// By table.
    pub completed: HashMap<String, u64>,
    /// By table: those of the completed rows that had an identical copy.
    copies: HashMap<String, u64>,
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
            *self.copies.entry(table.table.clone()).or_default() += table.found;
        }
    }

    /// The rows of a table that are gone, or may be.
    pub fn at_most(&self, table: &str) -> u64 {
        let unfinished = self.unfinished.values().flatten().filter(|part| part.table == table);
        self.completed.get(table).unwrap_or(&0) + unfinished.map(|part| part.rows).sum::<u64>()
    }

    /// Those of them that had no identical copy.
    pub fn without_copy(&self, table: &str) -> u64 {
        let unfinished = self.unfinished.values().flatten().filter(|part| part.table == table);
        self.at_most(table) - self.copies.get(table).unwrap_or(&0) - unfinished.map(|part| part.found).sum::<u64>()
    }
}

impl Store {
    pub async fn plan_usage(&self, plan: PlanId) -> mysql::Result<Usage> {
        Usage::read(&mut *self.connection().await?, &self.endpoint.database, plan).await
    }

    /// Oldest first.
    pub async fn runs_of_plan(&self, plan: PlanId) -> mysql::Result<Vec<Run>> {
        runs(&mut *self.connection().await?, plan).await
    }
}

pub(super) async fn runs(connection: &mut Connection, plan: PlanId) -> mysql::Result<Vec<Run>> {
    let sql = format!("{} WHERE r.plan_id = ? ORDER BY r.id", Run::SELECT);
    Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(plan).fetch_all(connection).await?)
}
