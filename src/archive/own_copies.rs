use std::collections::HashMap;

use crate::row::KeySet;

/// The copies that an earlier attempt at a batch wrote. The batch may replace or remove them, because their originals
/// are locked in the source and the earlier attempt's delete cannot have committed.
#[derive(Default)]
pub struct OwnCopies(HashMap<String, KeySet>);

impl OwnCopies {
    pub fn insert(&mut self, table: &str, keys: KeySet) {
        self.0.insert(table.to_owned(), keys);
    }

    pub fn contains(&self, table: &str, key: &[u8]) -> bool {
        self.0.get(table).is_some_and(|keys| keys.contains(key))
    }

    pub fn keys(&self, table: &str) -> impl Iterator<Item = &[u8]> {
        self.0.get(table).into_iter().flat_map(|keys| keys.iter())
    }
}
