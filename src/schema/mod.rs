//! Tables, keys and constraints as plain data, and the catalogue queries that read them.

mod column;
mod definition;
mod read;
mod table;

pub use column::{Column, Kind};
pub use definition::definitions;
pub use read::tables;
pub use table::{Index, Table};
