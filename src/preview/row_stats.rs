//! What a plan collects about its rows while they are counted: sizes, the largest roots, and sample keys.

use super::existing_copies::ExistingCopies;
use crate::row::Tuples;

const LARGEST_FAMILIES: usize = 5;

#[derive(Default)]
pub struct RowStats {
    /// The root rows that would be moved. The caller empties this after each batch.
    pub roots: Tuples,
    /// The size of the rows, indexed by table.
    pub bytes: Vec<u64>,
    /// The row counts and root keys of the largest families, with the largest first.
    pub largest: Vec<(usize, Vec<u8>)>,
    /// One root key in every `2^sample_shift`, out of the `seen` keys so far.
    pub samples: Vec<Vec<u8>>,
    sample_shift: u32,
    seen: u64,
    pub existing_copies: ExistingCopies,
}

impl RowStats {
    pub fn new(tables: usize, existing_copies: ExistingCopies) -> Self {
        Self { bytes: vec![0; tables], existing_copies, ..Self::default() }
    }

    /// Adds a batch, given its size in each table and the number of rows in each root row's family.
    pub fn add<'k>(&mut self, bytes: &[u64], families: impl Iterator<Item = (&'k [u8], usize)>) {
        self.bytes.iter_mut().zip(bytes).for_each(|(sum, bytes)| *sum += bytes);
        for (key, size) in families {
            self.roots.push(key);
            let rank = self.largest.partition_point(|(larger, _)| *larger >= size);
            if rank < LARGEST_FAMILIES && size > 1 {
                self.largest.insert(rank, (size, key.to_vec()));
                self.largest.truncate(LARGEST_FAMILIES);
            }
            if self.seen.trailing_zeros() >= self.sample_shift {
                self.samples.push(key.to_vec());
            }
            if self.samples.len() > 10 {
                (self.samples, self.sample_shift) =
                    (self.samples.drain(..).step_by(2).collect(), self.sample_shift + 1);
            }
            self.seen += 1;
        }
    }
}
