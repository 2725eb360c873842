//! Keeps the run of a plan within the row counts that were reviewed.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::required_copies::RequiredCopies;
use crate::archive;
use crate::engine::discover::Discovery;
use crate::error::BatchError;
use crate::graph::TableId;
use crate::session::Session;
use crate::store::plans::{GROWTH_ALLOWED_PERCENT, Plan, Usage};
use crate::store::{BatchId, BatchTable};
use crate::tables::{DiscoveredRows, ResolvedJob};

pub struct PlanLimits {
    pub plan: Plan,
    /// The rows that all runs of the plan have taken. A batch in progress counts in full, so that concurrent workers
    /// cannot exceed the limit together.
    pub usage: RefCell<Usage>,
    copies: RequiredCopies,
}

impl PlanLimits {
    pub async fn load(
        plan: Plan,
        resolved: &ResolvedJob,
        to: Option<&mut archive::Connection>,
    ) -> Result<Self, BatchError> {
        let copies = match to {
            Some(archive) => RequiredCopies::load(&plan, resolved, archive).await?,
            None => RequiredCopies::default(),
        };
        Ok(Self { plan, usage: RefCell::default(), copies })
    }

    /// For a purge that was approved because the archive had copies, refuses the rows whose copy is missing or differs.
    /// Returns the number of rows in each table that have an identical copy.
    pub async fn check_copies(
        &self,
        source: &mut Session,
        archive: &mut archive::Connection,
        batch: BatchId,
        resolved: &ResolvedJob,
        discovery: &mut Discovery<'_>,
    ) -> Result<BTreeMap<TableId, u64>, BatchError> {
        self.usage.borrow_mut().unfinished.remove(&batch);
        self.copies.check(source, archive, &self.usage, resolved, discovery).await
    }

    /// Counts the batch's rows against the plan, replacing those of any earlier attempt at the batch, or fails if they
    /// exceed it. `found` is the number of rows in each table that have a copy.
    pub fn claim(
        &self,
        batch: BatchId,
        resolved: &ResolvedJob,
        discovered: &DiscoveredRows,
        found: &BTreeMap<TableId, u64>,
    ) -> Result<(), BatchError> {
        let (mut usage, mut claimed) = (self.usage.borrow_mut(), Vec::new());
        usage.unfinished.remove(&batch);
        for (table, job_table) in resolved.moving() {
            let (name, rows) = (job_table.name(), discovered.keys[table].len() as u64);
            let reviewed = self.plan.tables.iter().find(|table| table.table == name).map_or(0, |table| table.rows);
            let total = usage.max_deleted(name) + rows;
            if total * 100 > reviewed * (100 + GROWTH_ALLOWED_PERCENT) {
                return Err(BatchError::ExceedsPlan(format!(
                    "stopped before a batch that would bring the total for {name} to {total} rows: plan {} was \
                     reviewed with {reviewed}, and allows {GROWTH_ALLOWED_PERCENT}% more. Related rows have been added \
                     since the review. Propose a new plan for the remaining rows.",
                    self.plan.id
                )));
            }
            let found = found.get(&table).copied().unwrap_or(0);
            if self.copies.max_without_copy(table).is_some_and(|max| usage.without_copy(name) + rows - found > max) {
                return Err(BatchError::Busy(format!(
                    "another batch has used up the plan's allowance for rows of {name} that have no copy"
                )));
            }
            claimed.push(BatchTable { table: name.to_owned(), rows, found, ..BatchTable::default() });
        }
        usage.unfinished.insert(batch, claimed);
        Ok(())
    }
}
