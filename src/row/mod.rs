//! Exact values, keys and digests: how rows are read from one server and written to another without change.

mod access;
mod digest;
mod field;
mod insert;
mod json;
mod key_text;
mod layout;
mod locking;
mod marks;
mod matching;
mod read;
mod read_back;
mod stride;
mod tuple;

pub use access::{Access, Lock};
pub use digest::{Digest, Hash, hash};
pub use field::{Field, Zone};
pub use insert::{InsertError, Inserter};
pub use layout::Layout;
pub use marks::{Mark, Marks, Span, mark_of, unpack};
pub use matching::{Condition, Matcher, Ranges};
pub use read::{Lookup, Projection, Reader, Setting};
pub use read_back::read_back;
pub use stride::{PAGE_BYTES, Stride};
pub use tuple::{KeySet, Tuples, values};
