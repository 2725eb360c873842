//! If a purge was approved because the archive had copies, it may delete only as many rows without a copy as its plan
//! showed.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::archive::{self, CopyState};
use crate::engine::discover::{Discovery, RefusedRow};
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::Lock;
use crate::session::Session;
use crate::store::PlanId;
use crate::store::plans::{Plan, Usage};
use crate::tables::{JobTable, ResolvedJob};

/// Has an entry for each table in which the plan counted at least one copy.
#[derive(Default)]
pub struct RequiredCopies(BTreeMap<TableId, Required>);

struct Required {
    plan: PlanId,
    /// The table paired with its archive table. This is `None` if the archive table or one of its columns is missing.
    job_table: Option<JobTable>,
    /// How many rows the plan showed as having no identical copy.
    max_without_copy: u64,
    /// Whether some of those rows had a copy that was out of date.
    may_differ: bool,
}

impl RequiredCopies {
    pub async fn load(
        plan: &Plan,
        resolved: &ResolvedJob,
        archive: &mut archive::Connection,
    ) -> Result<Self, BatchError> {
        let mut tables = BTreeMap::new();
        for (table, source_table) in resolved.moving() {
            let Some(reviewed) = plan.tables.iter().find(|reviewed| reviewed.table == source_table.name()) else {
                continue;
            };
            if let Some(copies) = reviewed.copies.filter(|&copies| copies > 0) {
                let job_table = archive.pair_with(source_table).await?;
                let (max_without_copy, may_differ) = (reviewed.rows - copies, reviewed.outdated_copies > 0);
                tables.insert(table, Required { plan: plan.id, job_table, max_without_copy, may_differ });
            }
        }
        Ok(Self(tables))
    }

    pub fn max_without_copy(&self, table: TableId) -> Option<u64> {
        self.0.get(&table).map(|required| required.max_without_copy)
    }

    /// Compares the locked rows with their copies, and refuses those that exceed the allowance. Returns the number of
    /// identical copies in each table.
    pub async fn check(
        &self,
        source: &mut Session,
        archive: &mut archive::Connection,
        usage: &RefCell<Usage>,
        resolved: &ResolvedJob,
        discovery: &mut Discovery<'_>,
    ) -> Result<BTreeMap<TableId, u64>, BatchError> {
        let (mut found, mut refusals) = (BTreeMap::new(), Vec::new());
        for (&table, required) in &self.0 {
            let (keys, source_table) = (&discovery.discovered.keys[table], &resolved.tables[&table]);
            let states = match &required.job_table {
                Some(job_table) => archive.compare(source, job_table, keys, Lock::Share).await?,
                None => vec![CopyState::Missing; keys.len()],
            };
            let mut allowance =
                required.max_without_copy.saturating_sub(usage.borrow().without_copy(source_table.name()));
            for (index, state) in states.into_iter().enumerate() {
                let problem = match state {
                    CopyState::Identical => {
                        *found.entry(table).or_default() += 1;
                        continue;
                    }
                    _ if allowance > 0 && (state == CopyState::Missing || required.may_differ) => {
                        allowance -= 1;
                        continue;
                    }
                    CopyState::Different => "differs from its copy in the archive",
                    CopyState::Missing => "has no copy in the archive",
                };
                let (key, plan) = (source_table.layout.key_text(keys.get(index)), required.plan);
                let reason = format!(
                    "row {key} of {} {problem}, but plan {plan} was approved because the archive had those copies. \
                     Run copy-only again, and propose a new plan",
                    source_table.name()
                );
                refusals.push(RefusedRow { table, index, reason });
            }
        }
        discovery.refuse(refusals);
        Ok(found)
    }
}
