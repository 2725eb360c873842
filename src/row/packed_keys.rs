//! The format in which the tracking tables record a batch's rows: each key with the first four bytes of its row's hash.
//!
//! An entry has three pieces: one byte for the number of leading bytes that the key shares with the previous key, a
//! one-value tuple with the rest of the key, and four bytes of hash. Entries are stored in parts, and each part can be
//! decoded on its own.

use super::{Hash, Tuples, tuple, values};

/// Parts stay small enough for a server with a low `max_allowed_packet`.
const PART_BYTES: usize = 16 * 1024;

pub type ShortHash = [u8; 4];

pub fn short_hash(hash: &Hash) -> ShortHash {
    [hash[0], hash[1], hash[2], hash[3]]
}

#[derive(Debug, Default)]
pub struct PackedKeys {
    parts: Vec<Vec<u8>>,
    previous: Vec<u8>,
    suffix: Tuples,
    count: u64,
    bounds: KeyBounds,
}

/// The first bytes of the lowest and the highest key in a set, compared as bytes. In their packed form, integers of the
/// same sign sort by their magnitude.
#[derive(Debug, Clone, Default)]
pub struct KeyBounds {
    pub low: Vec<u8>,
    pub high: Vec<u8>,
}

impl KeyBounds {
    /// The number of bytes of a key that the tracking tables store.
    const MAX_BYTES: usize = 40;

    pub fn add(&mut self, key: &[u8]) {
        let start = &key[..key.len().min(Self::MAX_BYTES)];
        if self.low.is_empty() || *start < *self.low {
            start.clone_into(&mut self.low);
        }
        if *start > *self.high {
            start.clone_into(&mut self.high);
        }
    }

    /// An SQL condition that is true if the columns `key_low` and `key_high` of the table with this alias overlap these
    /// bounds.
    pub fn overlaps(&self, alias: &str) -> String {
        format!(
            "{alias}.key_high >= X'{}' AND {alias}.key_low <= X'{}'",
            hex::encode(&self.low),
            hex::encode(&self.high)
        )
    }

    /// The SQL values for `key_low` and `key_high`.
    pub fn values(&self) -> String {
        format!("X'{}', X'{}'", hex::encode(&self.low), hex::encode(&self.high))
    }
}

impl<K: AsRef<[u8]>> FromIterator<K> for KeyBounds {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut bounds = Self::default();
        keys.into_iter().for_each(|key| bounds.add(key.as_ref()));
        bounds
    }
}

impl PackedKeys {
    pub fn push(&mut self, key: &[u8], hash_prefix: ShortHash) {
        if self.parts.last().is_none_or(|part| part.len() >= PART_BYTES) {
            self.parts.push(Vec::new());
            self.previous.clear();
        }
        let shared = key.iter().zip(&self.previous).take(u8::MAX.into()).take_while(|(a, b)| a == b).count();
        self.suffix.clear();
        self.suffix.push_value(Some(&key[shared..]));
        self.suffix.end();
        let part = self.parts.last_mut().expect("one was just added");
        part.push(shared as u8);
        part.extend_from_slice(self.suffix.get(0));
        part.extend(hash_prefix);
        key.clone_into(&mut self.previous);
        self.bounds.add(key);
        self.count += 1;
    }

    /// The lower and the upper bound of the keys, or nothing if there are no keys.
    pub fn bounds(&self) -> impl Iterator<Item = &Vec<u8>> {
        [&self.bounds.low, &self.bounds.high].into_iter().filter(|_| self.count > 0)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn keys(&self) -> Tuples {
        let mut keys = Tuples::default();
        for part in &self.parts {
            unpack_keys(part, |key, _| keys.push(key));
        }
        keys
    }

    pub fn parts(&self) -> &[Vec<u8>] {
        &self.parts
    }
}

/// Calls `each` with every key in a part and its row's short hash. Returns `None` if the part is damaged.
pub fn unpack_keys(mut part: &[u8], mut each: impl FnMut(&[u8], ShortHash)) -> Option<()> {
    let mut key = Vec::new();
    while let Some((&shared, rest)) = part.split_first() {
        key.get(..shared.into())?;
        key.truncate(shared.into());
        key.extend_from_slice(values(rest).next()??);
        let (hash_prefix, rest) = rest[tuple::prefix(rest, 1).len()..].split_first_chunk()?;
        each(&key, *hash_prefix);
        part = rest;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_back_from_every_part() {
        let keys: Vec<Vec<u8>> = (0..9000).map(|n| format!("{}{n}", "k".repeat(n % 400)).into_bytes()).collect();
        let mut packed = PackedKeys::default();
        keys.iter().for_each(|key| packed.push(key, [key.len() as u8; 4]));
        let mut back = Vec::new();
        for part in packed.parts() {
            unpack_keys(part, |key, hash_prefix| back.push((key.to_vec(), hash_prefix))).unwrap();
        }
        assert!(packed.parts().len() > 1);
        assert_eq!(back, keys.iter().map(|key| (key.clone(), [key.len() as u8; 4])).collect::<Vec<_>>());
    }

    #[test]
    fn a_truncated_part_is_detected() {
        assert_eq!(unpack_keys(&[0, 3, b'4', b'2', 1, 2, 3, 4], |key, _| assert_eq!(key, b"42")), Some(()));
        assert_eq!(unpack_keys(&[0, 3, b'4', b'2', 1, 2], |_, _| ()), None);
    }
}
