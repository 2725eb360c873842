//! The keys of the rows that belong to a batch, as they are found by following the job's relations.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use super::{ResolvedJob, Step};
use crate::config::Action;
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Tuples};

/// The rows that a walk has found.
pub struct DiscoveredRows {
    /// The keys of the rows, indexed by table. The root table's keys start with the batch's root rows.
    pub keys: Vec<KeySet>,
    /// How many of the batch's root rows were found and matched the filter.
    pub roots: usize,
    /// The values through which children refer to these rows, indexed like [`ResolvedJob::links`].
    pub links: Vec<KeySet>,
    /// The size of the rows, indexed by table. It is zero if the walk read only keys.
    pub bytes: Vec<u64>,
}

impl DiscoveredRows {
    pub fn new(resolved: &ResolvedJob) -> Self {
        let (tables, links) = (resolved.graph.tables.len(), resolved.links.len());
        Self {
            keys: vec![KeySet::default(); tables],
            roots: 0,
            links: vec![KeySet::default(); links],
            bytes: vec![0; tables],
        }
    }

    /// Records the keys and link values of the rows, and returns the rows that were not known before.
    pub fn add<'r>(
        &mut self,
        resolved: &ResolvedJob,
        table: TableId,
        rows: impl Iterator<Item = &'r [u8]>,
    ) -> Vec<&'r [u8]> {
        let (layout, keys) = (&resolved.tables[&table].layout, &mut self.keys[table]);
        let new: Vec<&[u8]> = rows.filter(|row| keys.insert(layout.key(row))).collect();
        let mut value = Tuples::default();
        for (link, values) in resolved.links.iter().zip(&mut self.links).filter(|(link, _)| link.table == table) {
            for row in &new {
                value.clear();
                if value.push_projection(row, &link.fields) {
                    values.insert(value.get(0));
                }
            }
        }
        new
    }

    pub fn rows(&self) -> usize {
        self.keys.iter().map(|keys| keys.len()).sum()
    }

    pub fn root_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.keys[ROOT].range(0..self.roots)
    }
}

/// Remembers, for each relation, how many of the discovered parents have had their children read.
pub struct Frontier(Vec<usize>);

impl Frontier {
    pub fn new(resolved: &ResolvedJob) -> Self {
        Self(vec![0; resolved.steps.len()])
    }

    /// The next relation to follow, with the link values of its parents that have not been followed yet.
    /// Steps are sorted by their group of tables, so one group is finished before the next is begun.
    pub fn next<'a>(&mut self, resolved: &'a ResolvedJob, discovered: &DiscoveredRows) -> Option<(&'a Step, Tuples)> {
        resolved.steps.iter().zip(&mut self.0).find_map(|(step, followed)| {
            let values = &discovered.links[step.link];
            (step.edge.action == Action::Move && *followed < values.len())
                .then(|| (step, values.range(std::mem::replace(followed, values.len())..values.len()).collect()))
        })
    }
}

/// Rows that a walk must treat as absent, although they exist. Only the hashes of their keys are stored.
#[derive(Default)]
pub struct AbsentRows {
    rows: RefCell<HashMap<TableId, HashSet<u64>>>,
    hasher: RandomState,
}

impl AbsentRows {
    pub fn insert(&self, table: TableId, key: &[u8]) {
        self.rows.borrow_mut().entry(table).or_default().insert(self.hasher.hash_one(key));
    }

    pub fn contains(&self, table: TableId, key: &[u8]) -> bool {
        self.rows.borrow().get(&table).is_some_and(|rows| rows.contains(&self.hasher.hash_one(key)))
    }

    /// Returns the hash under which a key is stored, for use with [`Self::contains_hash`].
    pub fn key_hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    pub fn contains_hash(&self, table: TableId, hash: u64) -> bool {
        self.rows.borrow().get(&table).is_some_and(|rows| rows.contains(&hash))
    }

    /// Treats a batch's rows as deleted. Only shared tables are recorded, because no other batch can reach the rest.
    pub fn add(&self, resolved: &ResolvedJob, discovered: &DiscoveredRows) {
        for table in resolved.graph.copy_order().filter(|&table| resolved.is_shared(table)) {
            discovered.keys[table].iter().for_each(|key| self.insert(table, key));
        }
    }
}
