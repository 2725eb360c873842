//! Rows and keys as packed bytes. A million related rows must fit in a few megabytes, so no row has its own allocation.
//!
//! A tuple is a sequence of values. Each value starts with one byte: 0 for NULL, the value's length plus one (up to
//! 254), or 255 followed by the length in four bytes. Digests and the keys in the tracking tables use this format, so
//! it must never change.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

const LONG_VALUE_MARKER: u8 = 255;

/// The values of a tuple. `None` is NULL.
pub fn values(mut tuple: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let (value, rest) = split(tuple)?;
        tuple = rest;
        Some(value)
    })
}

/// The first `count` values, which are a tuple themselves.
pub(super) fn prefix(tuple: &[u8], count: usize) -> &[u8] {
    let rest = (0..count).fold(tuple, |rest, _| split(rest).map_or(&[], |(_, rest)| rest));
    &tuple[..tuple.len() - rest.len()]
}

fn split(tuple: &[u8]) -> Option<(Option<&[u8]>, &[u8])> {
    let (length, rest) = match tuple.split_first()? {
        (0, rest) => return Some((None, rest)),
        (&LONG_VALUE_MARKER, rest) => {
            rest.split_first_chunk().map(|(length, rest)| (u32::from_le_bytes(*length) as usize, rest))?
        }
        (&short, rest) => (usize::from(short) - 1, rest),
    };
    rest.split_at_checked(length).map(|(value, rest)| (Some(value), rest))
}

/// A list of tuples.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tuples {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Tuples {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn last(&self) -> Option<&[u8]> {
        self.len().checked_sub(1).map(|index| self.get(index))
    }

    pub fn range(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        range.map(|index| self.get(index))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    pub fn halves(&self) -> [Self; 2] {
        let half = self.len() / 2;
        [0..half, half..self.len()].map(|range| self.range(range).collect())
    }

    pub fn push(&mut self, tuple: &[u8]) {
        self.bytes.extend_from_slice(tuple);
        self.end();
    }

    /// Adds a value to the tuple that the next [`Self::end`] closes.
    pub fn push_value(&mut self, value: Option<&[u8]>) {
        let Some(value) = value else { return self.bytes.push(0) };
        match u8::try_from(value.len() + 1) {
            Ok(short) if short != LONG_VALUE_MARKER => self.bytes.push(short),
            _ => {
                self.bytes.push(LONG_VALUE_MARKER);
                self.bytes.extend(u32::try_from(value.len()).expect("no value reaches 4 GiB").to_le_bytes());
            }
        }
        self.bytes.extend_from_slice(value);
    }

    pub fn end(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// Adds the row's values at these indexes as one tuple, unless one of them is NULL. Returns whether it added the
    /// tuple.
    pub fn push_projection(&mut self, row: &[u8], indexes: &[usize]) -> bool {
        let parts = indexes.iter().map(|&index| values(row).nth(index).flatten());
        let has_no_nulls = parts.clone().all(|part| part.is_some());
        if has_no_nulls {
            parts.for_each(|part| self.push_value(part));
            self.end();
        }
        has_no_nulls
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}

impl<'a> FromIterator<&'a [u8]> for Tuples {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(tuples: I) -> Self {
        let mut list = Self::default();
        tuples.into_iter().for_each(|tuple| list.push(tuple));
        list
    }
}

/// Distinct tuples, in insertion order. They are compared by their bytes, not by a collation.
#[derive(Debug, Clone, Default)]
pub struct KeySet {
    keys: Tuples,
    indexes: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl KeySet {
    /// Adds the key, and returns whether it was new.
    pub fn insert(&mut self, key: &[u8]) -> bool {
        let Self { keys, indexes, hasher } = self;
        let hash = hasher.hash_one(key);
        let new = indexes.find(hash, |&index| keys.get(index as usize) == key).is_none();
        if new {
            let index = u32::try_from(keys.len()).expect("a batch has fewer than four billion rows");
            keys.push(key);
            indexes.insert_unique(hash, index, |&index| hasher.hash_one(keys.get(index as usize)));
        }
        new
    }

    pub fn index_of(&self, key: &[u8]) -> Option<usize> {
        let found = self.indexes.find(self.hasher.hash_one(key), |&index| self.keys.get(index as usize) == key);
        found.map(|&index| index as usize)
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.index_of(key).is_some()
    }
}

impl std::ops::Deref for KeySet {
    type Target = Tuples;

    fn deref(&self) -> &Tuples {
        &self.keys
    }
}

impl<'a> FromIterator<&'a [u8]> for KeySet {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(keys: I) -> Self {
        let mut set = Self::default();
        set.extend(keys);
        set
    }
}

impl<'a> Extend<&'a [u8]> for KeySet {
    fn extend<I: IntoIterator<Item = &'a [u8]>>(&mut self, keys: I) {
        for key in keys {
            self.insert(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_empty_and_long_values_remain_distinct() {
        let long = [7; 254];
        let row = [None, Some(&[][..]), Some(&long[..253]), Some(&long[..]), Some(b"x")];
        let mut rows = Tuples::default();
        row.iter().for_each(|value| rows.push_value(*value));
        rows.end();
        assert_eq!(values(rows.get(0)).collect::<Vec<_>>(), row);
        assert_eq!(prefix(rows.get(0), 2), [0, 1]);
    }

    #[test]
    fn a_set_keeps_each_key_once_in_order_of_arrival() {
        let set: KeySet = [&b"b"[..], b"a", b"b"].into_iter().collect();
        assert_eq!(set.iter().collect::<Vec<_>>(), [b"b", b"a"]);
        assert_eq!((set.index_of(b"a"), set.index_of(b"c")), (Some(1), None));
    }
}
