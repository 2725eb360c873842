//! The one interface through which archived rows are written, verified, read and removed.
//!
//! - [`Archive`] says where an archive is, and opens connections to it.
//! - [`Connection`] reads and removes rows, and begins and commits the work of a batch.
//! - [`BatchWriter`] writes the rows of one batch, and verifies them.
//!
//! Each kind of archive has a private folder, of which `mysql` is the first. Code outside this module deals in keys,
//! hashes and row histories, and does not know how a kind stores its rows. There are two exceptions, in which a user's
//! SQL or key must mean what it means in MySQL: `restore` and `find` query the tables at [`Archive::as_sql_tables`].

mod connection;
mod history;
mod location;
mod mysql;
mod own_copies;
mod writer;

pub use connection::{Connection, CopyState};
pub use history::{Removal, RowHistory, near};
pub use location::Archive;
pub use mysql::{StoredRows, VerifiedRows, VersionReason, not_restored, statements};
pub use own_copies::OwnCopies;
pub use writer::{BatchWriter, WriteOptions};
