//! Holds the run of a plan to what was reviewed.

use std::cell::RefCell;

use super::Setback;
use super::shape::Shape;
use super::walk::Harvest;
use crate::store::plans::{Plan, Usage};
use crate::store::{BatchId, BatchTable};

/// Families grow between a review and its run. By how many percent a table may pass its reviewed count.
pub const LEEWAY_PERCENT: u64 = 10;

pub struct Allowance {
    pub plan: Plan,
    /// Of all the plan's runs. A batch under way counts in full, so that workers cannot pass the limit between them.
    pub usage: RefCell<Usage>,
}

impl Allowance {
    pub fn new(plan: Plan) -> Self {
        Self { plan, usage: RefCell::default() }
    }

    /// Sets the batch's rows aside, in place of those of any earlier attempt at it.
    pub fn claim(&self, batch: BatchId, shape: &Shape, harvest: &Harvest) -> Result<(), Setback> {
        let (mut usage, mut claimed) = (self.usage.borrow_mut(), Vec::new());
        usage.unfinished.remove(&batch);
        for (table, member) in shape.moving() {
            let (name, rows) = (member.name(), harvest.keys[table].len() as u64);
            let reviewed = self.plan.tables.iter().find(|table| table.table == name).map_or(0, |table| table.rows);
            let total = usage.at_most(name) + rows;
            if total * 100 > reviewed * (100 + LEEWAY_PERCENT) {
                return Err(Setback::Unreviewed(format!(
                    "stopped before a batch that would bring {name} to {total} rows: plan {} was reviewed with {reviewed}, \
                     and allows {LEEWAY_PERCENT}% more. Its families have grown since. Propose a new plan for the rest.",
                    self.plan.id
                )));
            }
            claimed.push(BatchTable { table: name.to_owned(), rows, ..BatchTable::default() });
        }
        usage.unfinished.insert(batch, claimed);
        Ok(())
    }
}
