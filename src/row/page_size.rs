//! Chooses how many keys a request asks for, so that it returns about one page of rows.

use std::cell::Cell;

/// The number of bytes that a request should return.
pub const PAGE_BYTES: usize = 1 << 20;
/// The first request is small, because nothing is known about the rows yet and each one may be huge.
const INITIAL_KEYS: usize = 8;
/// Growth is limited, because small rows for some keys do not show that the next rows are small too.
const MAX_GROWTH: usize = 32;
const MAX_KEYS: usize = PAGE_BYTES / 16;

#[derive(Debug)]
pub struct PageSizer(Cell<usize>);

impl Default for PageSizer {
    fn default() -> Self {
        Self(Cell::new(INITIAL_KEYS))
    }
}

impl PageSizer {
    pub(super) fn keys(&self) -> usize {
        self.0.get()
    }

    pub(super) fn record(&self, keys: usize, bytes: usize) {
        let fitting = PAGE_BYTES * keys / bytes.max(1);
        self.0.set(fitting.min(self.keys().max(keys * MAX_GROWTH)).clamp(1, MAX_KEYS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_counts(bytes_per_key: usize) -> [usize; 3] {
        let sizer = PageSizer::default();
        [(); 3].map(|()| {
            sizer.record(sizer.keys(), sizer.keys() * bytes_per_key);
            sizer.keys()
        })
    }

    #[test]
    fn it_converges_on_one_page_for_any_row_size() {
        assert_eq!(key_counts(1024), [256, 1024, 1024]);
        assert_eq!(key_counts(10 << 20), [1, 1, 1]);
        assert_eq!(key_counts(0), [256, 8192, MAX_KEYS]);
    }
}
