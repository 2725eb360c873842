//! Reads rows from one server and writes them to another without changing any value, and computes their keys and
//! digests.

mod access;
mod digest;
mod field;
mod insert;
mod json;
mod json_types;
mod key_text;
mod layout;
mod locking;
mod matching;
mod packed_keys;
mod page_size;
mod read;
mod read_back;
mod tuple;

pub use access::{Lock, TableAccess};
pub use digest::{Digest, Hash, hash};
pub use field::{Field, Zone};
pub use insert::{InsertError, Inserter};
pub use layout::Layout;
pub use matching::{Condition, Matcher, Ranges};
pub use packed_keys::{KeyBounds, PackedKeys, ShortHash, short_hash, unpack_keys};
pub use page_size::{PAGE_BYTES, PageSizer};
pub use read::{ClientSettings, Lookup, Projection, Reader};
pub use read_back::read_back;
pub use tuple::{KeySet, Tuples, values};
