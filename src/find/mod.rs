//! Looks a row up by its key: where it is now, which batches moved it, and what its related rows are.

mod key_probe;
mod location;
mod place;
mod related_rows;

pub use key_probe::KeyProbe;
pub use location::{RowLocation, find, find_in};
pub use place::Place;
pub use related_rows::{RelatedRows, RelatedTable, related_rows};
