//! Tables, keys and constraints as plain data, and the catalogue queries that read them.

mod collation;
mod column;
mod definition;
mod fit;
mod footing;
mod foreign_key;
mod grants;
pub mod naming;
pub mod ownership;
mod pattern;
mod read;
mod stamp;
mod table;
mod trigger;
mod versions;
mod widen;

pub use collation::Collation;
pub use column::{Column, Kind};
pub use definition::definitions;
pub use fit::Fit;
pub use footing::Footing;
pub use foreign_key::{DeleteRule, ForeignKey, foreign_keys, incoming_foreign_keys, outgoing_foreign_keys};
pub use grants::{Account, Grants};
pub use pattern::like;
pub use read::{table_names, tables};
pub use stamp::Stamp;
pub use table::{Fill, Index, Table, same_columns};
pub use trigger::{Event, Trigger, triggers};
pub use versions::{VERSIONS_PRIVILEGES, versions_table};
pub use widen::widened;
