//! The rows that Rowferry itself has taken out of an archive's tables.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::mysql;
use crate::store::{BatchId, KeyPart, Store};

#[derive(Clone, Copy)]
pub enum Removal {
    Restored,
    /// With its `_rowferry_version`.
    MovedToVersions(i64),
}

#[derive(Default)]
pub struct Removals {
    /// By a hash of schema, table and key, and then the last list of keys that was written before the removal.
    rows: BTreeMap<(u64, i64), Removal>,
    restores: HashSet<BatchId>,
    versions: HashSet<i64>,
    hasher: RandomState,
}

impl Removals {
    /// Says whether there were new ones.
    pub async fn refresh(&mut self, store: &Store) -> mysql::Result<bool> {
        let known = self.restores.len() + self.versions.len();
        // A restore keeps its versions before it lists its keys, and they say more.
        for (id, schema) in store.versions().await? {
            if self.versions.insert(id) {
                let version = store.version(id).await?;
                self.add(&schema, &version.keys, version.after_part, Removal::MovedToVersions(id))?;
            }
        }
        for (batch, schema) in store.restores().await? {
            if self.restores.insert(batch) {
                for part in store.keys_of(batch).await? {
                    self.add(&schema, &part, part.id, Removal::Restored)?;
                }
            }
        }
        Ok(self.restores.len() + self.versions.len() > known)
    }

    /// What first became of a row after this list of keys was written.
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
