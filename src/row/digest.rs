use std::fmt;

use sha2::{Digest as _, Sha256};

pub type Hash = [u8; 32];

pub fn hash(row: &[u8]) -> Hash {
    Sha256::digest(row).into()
}

/// The digest of a set of rows: the sum of their SHA-256 hashes, in two 128-bit halves. The order of the rows does not
/// matter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Digest([u128; 2]);

impl Digest {
    pub fn add(&mut self, row: &Hash) {
        for (sum, half) in self.0.iter_mut().zip(row.as_chunks().0) {
            *sum = sum.wrapping_add(u128::from_be_bytes(*half));
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}{:032x}", self.0[0], self.0[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_of_one_row_is_its_sha256_and_order_does_not_matter() {
        let digest = |rows: &[&[u8]]| {
            let mut digest = Digest::default();
            rows.iter().for_each(|row| digest.add(&hash(row)));
            digest.to_string()
        };
        assert_eq!(digest(&[b"abc"]), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        assert_eq!(digest(&[b"a", b"b"]), digest(&[b"b", b"a"]));
        assert_ne!(digest(&[b"a", b"b"]), digest(&[b"a", b"c"]));
    }
}
