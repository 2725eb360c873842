//! An archive in a MySQL or MariaDB schema, with one table for each table of the source.

mod conflict;
pub mod older_copies;
pub mod read;
pub mod remove;
pub mod triggers;
mod undo_triggers;
mod verify;
mod verify_bytes;
pub mod versions;
pub mod write;

pub use conflict::not_restored;
pub use read::{StoredRows, VerifiedRows};
pub use versions::VersionReason;
pub use write::statements;
