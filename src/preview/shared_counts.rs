//! Counts the rows that a run would take through a relation, although they also belong to a row that it would not take.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Action;
use crate::engine::discover::RootFilter;
use crate::error::BatchError;
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Tuples};
use crate::session::Session;
use crate::tables::joins::{self, End};
use crate::tables::{AbsentRows, DiscoveredRows, ResolvedJob};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SharedRows {
    /// The relation through which the run would take the rows.
    pub relation: String,
    /// The number of rows that would be taken although they also belong to a row that is not being archived or deleted.
    pub rows: u64,
}

#[derive(Default)]
pub struct SharedCounts {
    /// The parents that some batch would move.
    moved_parents: AbsentRows,
    /// One entry for each row and each of its parents outside the row's batch: the row's sequence number, the step that
    /// took the row, the parent's table, and the hash of the parent's key.
    undecided: Vec<(u64, usize, TableId, u64)>,
    rows_seen: u64,
    /// The number of rows that are known to be shared, by the index of the step that took them.
    rows_by_step: BTreeMap<usize, u64>,
}

impl SharedCounts {
    pub async fn add(
        &mut self,
        session: &mut Session,
        resolved: &ResolvedJob,
        filter: &RootFilter,
        discovered: &DiscoveredRows,
    ) -> Result<(), BatchError> {
        for table in resolved.graph.copy_order().filter(|&table| resolved.is_shared(table)) {
            let keys = &discovered.keys[table];
            let (mut taken_by, mut outside) = (vec![None; keys.len()], Vec::new());
            for (step_index, step) in resolved
                .steps
                .iter()
                .enumerate()
                .filter(|(_, step)| step.edge.child == table && step.edge.action == Action::Move)
            {
                let parents = &discovered.keys[step.edge.parent];
                parents.iter().for_each(|key| self.moved_parents.insert(step.edge.parent, key));
                let each = |parent: &[u8], child: &[u8]| match keys.index_of(child) {
                    Some(index) if parents.contains(parent) => taken_by[index] = taken_by[index].or(Some(step_index)),
                    Some(index) => outside.push((index, step.edge.parent, self.moved_parents.key_hash(parent))),
                    None => {}
                };
                joins::pairs(session, resolved, step, End::Child, keys, each).await?;
            }
            if table == ROOT {
                // A related row in the root table is also a root row, which would not be moved unless it matches the
                // filter too.
                let others: Tuples = keys.range(discovered.roots..keys.len()).collect();
                let matching: KeySet =
                    filter.matching(session, &resolved.root().from.access, &others).await?.iter().collect();
                let not_matching = (discovered.roots..keys.len()).filter(|&index| !matching.contains(keys.get(index)));
                not_matching
                    .filter_map(|index| taken_by[index])
                    .for_each(|step| *self.rows_by_step.entry(step).or_default() += 1);
                continue;
            }
            let entry = |(index, parent, parent_hash): (usize, _, _)| {
                Some((self.rows_seen + index as u64, taken_by[index]?, parent, parent_hash))
            };
            self.undecided.extend(outside.into_iter().filter_map(entry));
            self.rows_seen += keys.len() as u64;
        }
        Ok(())
    }

    /// Returns the counts. Which parents would not be moved is known only after the last batch.
    pub fn finish(mut self, resolved: &ResolvedJob) -> Vec<SharedRows> {
        self.undecided.retain(|&(_, _, table, parent_hash)| !self.moved_parents.contains_hash(table, parent_hash));
        self.undecided.sort_unstable();
        self.undecided.dedup_by_key(|entry| entry.0);
        self.undecided.iter().for_each(|entry| *self.rows_by_step.entry(entry.1).or_default() += 1);
        let to_shared_rows = |(step, rows): (usize, u64)| SharedRows {
            relation: resolved.graph.describe(&resolved.steps[step].edge),
            rows,
        };
        self.rows_by_step.into_iter().map(to_shared_rows).collect()
    }
}
