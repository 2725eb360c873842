//! The tables that keep the older versions of an archive's rows.

use crate::mysql::derived_name;

/// The privileges that the destination's account needs on a versions table, which is created and widened on demand.
pub const VERSIONS_PRIVILEGES: &str = "SELECT, INSERT, CREATE, ALTER";

/// The name of the table that keeps the older versions of this table's rows.
pub fn versions_table(table: &str) -> String {
    derived_name("", table, "__versions")
}
