//! How many keys a request asks for, so that it brings about a page of rows.

use std::cell::Cell;

/// What a request aims to bring.
pub const PAGE_BYTES: usize = 1 << 20;
/// Nothing is known of the rows at first, and each may be huge.
const FIRST_KEYS: usize = 8;
/// Keys that brought little say little of the next.
const MOST_GROWTH: usize = 32;
const MOST_KEYS: usize = PAGE_BYTES / 16;

#[derive(Debug)]
pub struct Stride(Cell<usize>);

impl Default for Stride {
    fn default() -> Self {
        Self(Cell::new(FIRST_KEYS))
    }
}

impl Stride {
    pub(super) fn keys(&self) -> usize {
        self.0.get()
    }

    pub(super) fn record(&self, keys: usize, bytes: usize) {
        let fitting = PAGE_BYTES * keys / bytes.max(1);
        self.0.set(fitting.min(self.keys().max(keys * MOST_GROWTH)).clamp(1, MOST_KEYS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strides(bytes_for_a_key: usize) -> [usize; 3] {
        let stride = Stride::default();
        [(); 3].map(|()| {
            stride.record(stride.keys(), stride.keys() * bytes_for_a_key);
            stride.keys()
        })
    }

    #[test]
    fn it_settles_at_a_page_whatever_the_keys_bring() {
        assert_eq!(strides(1024), [256, 1024, 1024]);
        assert_eq!(strides(10 << 20), [1, 1, 1]);
        assert_eq!(strides(0), [256, 8192, MOST_KEYS]);
    }
}
