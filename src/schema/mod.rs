//! Tables, keys and constraints as plain data, and the queries that read their definitions from a server.

mod checksum;
mod collation;
mod column;
mod definition;
mod fingerprint;
mod fit;
mod foreign_key;
mod grants;
pub mod naming;
pub mod ownership;
mod pattern;
mod read;
mod table;
mod trigger;
mod versions;
mod widen;

pub use checksum::ChecksumQuery;
pub use collation::Collation;
pub use column::{Column, Kind};
pub use definition::definition_digests;
pub use fingerprint::SchemaFingerprint;
pub use fit::Fit;
pub use foreign_key::{DeleteRule, ForeignKey, foreign_keys, incoming_foreign_keys, outgoing_foreign_keys};
pub use grants::{Account, Grants};
pub use pattern::like;
pub use read::{table_names, tables};
pub use table::{ImplicitValue, Index, Table, same_columns};
pub use trigger::{Event, Trigger, triggers};
pub use versions::{VERSIONS_PRIVILEGES, versions_table};
pub use widen::widened;
