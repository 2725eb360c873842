//! The rows that Rowferry itself has taken out of an archive's tables.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::mysql;
use crate::store::ledger::KeyPart;
use crate::store::{BatchId, Store};

#[derive(Clone, Copy)]
pub enum Removal {
    Restored,
    /// The row was moved to a versions table, where it has this `_rowferry_version`.
    MovedToVersions(i64),
}

#[derive(Default)]
pub struct Removals {
    /// The key is a hash of the row's schema, table and key, followed by the id of the last key list that was written
    /// before the removal.
    rows: BTreeMap<(u64, i64), Removal>,
    restores: HashSet<BatchId>,
    versions: HashSet<i64>,
    hasher: RandomState,
}

impl Removals {
    /// Loads the removals from the tracking tables, and returns whether there were new ones.
    pub async fn refresh(&mut self, store: &Store) -> mysql::Result<bool> {
        let known = self.restores.len() + self.versions.len();
        // Versions are loaded first so that they take precedence. A restore records them before its key lists, and they
        // also say where the row can still be read.
        for (id, schema) in store.inventory().versions().await? {
            if self.versions.insert(id) {
                let version = store.inventory().version(id).await?;
                self.add(&schema, &version.keys, version.after_part, Removal::MovedToVersions(id))?;
            }
        }
        for (batch, schema) in store.inventory().restores().await? {
            if self.restores.insert(batch) {
                for part in store.inventory().keys_of(batch).await? {
                    self.add(&schema, &part, part.id, Removal::Restored)?;
                }
            }
        }
        Ok(self.restores.len() + self.versions.len() > known)
    }

    /// Returns the first removal of a row after the key list `part` was written.
    pub fn after(&self, schema: &str, part: &KeyPart, key: &[u8]) -> Option<Removal> {
        if self.rows.is_empty() {
            return None;
        }
        let row = self.hasher.hash_one((schema, &part.table, key));
        self.rows.range((row, part.id)..=(row, i64::MAX)).next().map(|(_, removal)| *removal)
    }

    fn add(&mut self, schema: &str, keys: &KeyPart, after_part: i64, removal: Removal) -> mysql::Result<()> {
        keys.for_each(|key, _| {
            self.rows.entry((self.hasher.hash_one((schema, &keys.table, key)), after_part)).or_insert(removal);
        })
    }
}
