//! Holds the run of a plan to what was reviewed.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::Setback;
use super::required_copies::RequiredCopies;
use super::shape::Shape;
use super::walk::Harvest;
use crate::graph::TableId;
use crate::store::plans::{Plan, Usage};
use crate::store::{BatchId, BatchTable};

/// Families grow between a review and its run. By how many percent a table may pass its reviewed count.
pub const LEEWAY_PERCENT: u64 = 10;

pub struct Allowance {
    pub plan: Plan,
    /// Of all the plan's runs. A batch under way counts in full, so that workers cannot pass the limit between them.
    pub usage: RefCell<Usage>,
    pub copies: RequiredCopies,
}

impl Allowance {
    pub fn new(plan: Plan, copies: RequiredCopies) -> Self {
        Self { plan, usage: RefCell::default(), copies }
    }

    /// Sets the batch's rows aside, in place of those of any earlier attempt at it. `found` says how many have a copy.
    pub fn claim(
        &self,
        batch: BatchId,
        shape: &Shape,
        harvest: &Harvest,
        found: &BTreeMap<TableId, u64>,
    ) -> Result<(), Setback> {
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
            let found = found.get(&table).copied().unwrap_or(0);
            if self.copies.may_lack(table).is_some_and(|most| usage.without_copy(name) + rows - found > most) {
                return Err(Setback::Busy(format!("another batch has taken rows of {name} that have no copy")));
            }
            claimed.push(BatchTable { table: name.to_owned(), rows, found, ..BatchTable::default() });
        }
        usage.unfinished.insert(batch, claimed);
        Ok(())
    }
}
