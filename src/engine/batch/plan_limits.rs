//! Keeps the run of a plan within the row counts that were reviewed.

use std::cell::RefCell;

use super::required_copies::RequiredCopies;
use crate::archive;
use crate::error::BatchError;
use crate::store::plans::{GROWTH_ALLOWED_PERCENT, Plan, Usage};
use crate::store::{BatchId, BatchTable};
use crate::tables::{DiscoveredRows, ResolvedJob};

pub struct PlanLimits {
    pub plan: Plan,
    /// The rows that all runs of the plan have taken. A batch in progress counts in full, so that concurrent workers
    /// cannot exceed the limit together.
    pub usage: RefCell<Usage>,
    pub(super) copies: RequiredCopies,
}

impl PlanLimits {
    pub async fn load(
        plan: Plan,
        tracking_schema: &str,
        resolved: &ResolvedJob,
        to: Option<&mut archive::Connection>,
    ) -> Result<Self, BatchError> {
        let copies = match to {
            Some(archive) => RequiredCopies::load(&plan, tracking_schema, resolved, archive).await?,
            None => RequiredCopies::default(),
        };
        Ok(Self { plan, usage: RefCell::default(), copies })
    }

    /// Counts the batch's rows against the plan, replacing those of any earlier attempt at the batch, or fails if they
    /// exceed it.
    pub fn claim(&self, batch: BatchId, resolved: &ResolvedJob, discovered: &DiscoveredRows) -> Result<(), BatchError> {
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
            claimed.push(BatchTable { table: name.to_owned(), rows, ..BatchTable::default() });
        }
        usage.unfinished.insert(batch, claimed);
        Ok(())
    }
}
