//! If a purge was approved because the archive had copies, it may delete a row without an identical copy only if its
//! plan showed that very row as having none.

use std::collections::BTreeMap;

use crate::archive::{self, CopyState};
use crate::engine::connections::Connections;
use crate::engine::discover::{Discovery, RefusedRow};
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::{Lock, Tuples};
use crate::store::PlanId;
use crate::store::plans::{Plan, UncopiedRows};
use crate::tables::{JobTable, ResolvedJob};

/// Has an entry for each table in which the plan counted at least one copy.
#[derive(Default)]
pub struct RequiredCopies(BTreeMap<TableId, Required>);

struct Required {
    plan: PlanId,
    /// The table paired with its archive table. This is `None` if the archive table or one of its columns is missing.
    job_table: Option<JobTable>,
    /// The rows that may be deleted without a copy.
    exempt: UncopiedRows,
}

impl RequiredCopies {
    pub async fn load(
        plan: &Plan,
        tracking_schema: &str,
        resolved: &ResolvedJob,
        archive: &mut archive::Connection,
    ) -> Result<Self, BatchError> {
        let mut tables = BTreeMap::new();
        for (table, source_table) in resolved.moving() {
            let name = source_table.name();
            if plan.tables.iter().any(|reviewed| reviewed.table == name && reviewed.copies > Some(0)) {
                let job_table = archive.pair_with(source_table).await?;
                let exempt = UncopiedRows::new(tracking_schema, plan.id, name);
                tables.insert(table, Required { plan: plan.id, job_table, exempt });
            }
        }
        Ok(Self(tables))
    }

    /// Compares the locked rows with their copies, and refuses those that lack a required copy. Returns the number of
    /// identical copies in each table.
    pub(super) async fn check(
        &self,
        Connections { from, to, .. }: &mut Connections,
        resolved: &ResolvedJob,
        discovery: &mut Discovery<'_>,
    ) -> Result<BTreeMap<TableId, u64>, BatchError> {
        let (mut found, mut refusals) = (BTreeMap::new(), Vec::new());
        for (&table, Required { plan, job_table, exempt }) in &self.0 {
            let (keys, source_table) = (&discovery.discovered.keys[table], &resolved.tables[&table]);
            let states = match job_table {
                Some(job_table) => to.copies().compare(from, job_table, keys, Lock::Share).await?,
                None => vec![CopyState::Missing; keys.len()],
            };
            let uncopied: Vec<usize> = (0..keys.len()).filter(|&index| states[index] != CopyState::Identical).collect();
            found.insert(table, (keys.len() - uncopied.len()) as u64);
            let uncopied_keys: Tuples = uncopied.iter().map(|&index| keys.get(index)).collect();
            let is_exempt = to.tracking().call(async |connection| exempt.contains(connection, &uncopied_keys).await);
            for (index, _) in uncopied.into_iter().zip(is_exempt.await?).filter(|(_, is_exempt)| !is_exempt) {
                let problem = match states[index] {
                    CopyState::Missing => "has no copy in the archive",
                    _ => "differs from its copy in the archive",
                };
                let reason = format!(
                    "row {} of {} {problem}, and is not one of the rows that plan {plan} was approved to delete \
                     without an identical copy. Run copy-only again, and propose a new plan",
                    source_table.layout.key_text(keys.get(index)),
                    source_table.name()
                );
                refusals.push(RefusedRow { table, index, reason });
            }
        }
        discovery.refuse(refusals);
        Ok(found)
    }
}
