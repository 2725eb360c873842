//! The ledger's record of a batch's rows: each key with the start of its row's hash.
//!
//! An entry is the number of leading bytes shared with the key before it (one byte), then a tuple of one value, the
//! rest of the key, then four bytes of hash. Each part starts afresh.

use super::{Hash, Tuples, tuple, values};

/// Parts stay small enough for a server with a low `max_allowed_packet`.
const PART_BYTES: usize = 16 * 1024;

pub type Mark = [u8; 4];

pub fn mark_of(hash: &Hash) -> Mark {
    [hash[0], hash[1], hash[2], hash[3]]
}

#[derive(Debug, Default)]
pub struct Marks {
    parts: Vec<Vec<u8>>,
    previous: Vec<u8>,
    suffix: Tuples,
    count: u64,
    span: Span,
}

/// The start of the least and of the greatest of some keys, as bytes. Integers of one sign sort by value in that form.
#[derive(Debug, Clone, Default)]
pub struct Span {
    pub low: Vec<u8>,
    pub high: Vec<u8>,
}

impl Span {
    /// As much of a key as the tracking tables keep.
    const BYTES: usize = 40;

    pub fn add(&mut self, key: &[u8]) {
        let start = &key[..key.len().min(Self::BYTES)];
        if self.low.is_empty() || *start < *self.low {
            start.clone_into(&mut self.low);
        }
        if *start > *self.high {
            start.clone_into(&mut self.high);
        }
    }

    /// A condition on the columns `key_low` and `key_high` of a table with this alias.
    pub fn overlaps(&self, alias: &str) -> String {
        format!(
            "{alias}.key_high >= X'{}' AND {alias}.key_low <= X'{}'",
            hex::encode(&self.low),
            hex::encode(&self.high)
        )
    }

    /// Values for those two columns.
    pub fn values(&self) -> String {
        format!("X'{}', X'{}'", hex::encode(&self.low), hex::encode(&self.high))
    }
}

impl<K: AsRef<[u8]>> FromIterator<K> for Span {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut span = Self::default();
        keys.into_iter().for_each(|key| span.add(key.as_ref()));
        span
    }
}

impl Marks {
    pub fn push(&mut self, key: &[u8], mark: Mark) {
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
        part.extend(mark);
        key.clone_into(&mut self.previous);
        self.span.add(key);
        self.count += 1;
    }

    /// The keys that bound its span; none while it is empty.
    pub fn ends(&self) -> impl Iterator<Item = &Vec<u8>> {
        [&self.span.low, &self.span.high].into_iter().filter(|_| self.count > 0)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn keys(&self) -> Tuples {
        let mut keys = Tuples::default();
        for part in &self.parts {
            unpack(part, |key, _| keys.push(key));
        }
        keys
    }

    pub fn parts(&self) -> &[Vec<u8>] {
        &self.parts
    }
}

/// Calls `each` with every key and mark of a part. `None` if the part is damaged.
pub fn unpack(mut part: &[u8], mut each: impl FnMut(&[u8], Mark)) -> Option<()> {
    let mut key = Vec::new();
    while let Some((&shared, rest)) = part.split_first() {
        key.get(..shared.into())?;
        key.truncate(shared.into());
        key.extend_from_slice(values(rest).next()??);
        let (mark, rest) = rest[tuple::prefix(rest, 1).len()..].split_first_chunk()?;
        each(&key, *mark);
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
        let mut marks = Marks::default();
        keys.iter().for_each(|key| marks.push(key, [key.len() as u8; 4]));
        let mut back = Vec::new();
        for part in marks.parts() {
            unpack(part, |key, mark| back.push((key.to_vec(), mark))).unwrap();
        }
        assert!(marks.parts().len() > 1);
        assert_eq!(back, keys.iter().map(|key| (key.clone(), [key.len() as u8; 4])).collect::<Vec<_>>());
    }

    #[test]
    fn a_cut_part_is_noticed() {
        assert_eq!(unpack(&[0, 3, b'4', b'2', 1, 2, 3, 4], |key, _| assert_eq!(key, b"42")), Some(()));
        assert_eq!(unpack(&[0, 3, b'4', b'2', 1, 2], |_, _| ()), None);
    }
}
