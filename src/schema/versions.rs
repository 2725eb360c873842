//! The tables that keep the older versions of an archive's rows.

use crate::mysql::derived_name;

/// What the destination's account needs on a versions table, which is made and widened on demand.
pub const VERSIONS_PRIVILEGES: &str = "SELECT, INSERT, CREATE, ALTER";

/// Where the older versions of a table's rows are kept.
pub fn versions_table(table: &str) -> String {
    derived_name("", table, "__versions")
}
