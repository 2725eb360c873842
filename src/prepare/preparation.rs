use std::fmt;

use serde::Serialize;

use super::grants::MinimumGrants;

/// Column defaults are read and written with these session settings. The SQL mode allows invalid dates, because old
/// rows may contain dates that a stricter mode would reject.
pub const SESSION: &str = "SET time_zone = '+00:00', lock_wait_timeout = 30, \
    sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'";

/// What the archive and the accounts need before the jobs can run.
#[derive(Debug, Default, Serialize)]
pub struct Preparation {
    /// The statements to run on the destination, in order. Empty if the archive is ready.
    pub statements: Vec<String>,
    /// Problems that the statements do not fix, and that a person must fix before a run can start.
    pub problems: Vec<String>,
    pub remarks: Vec<String>,
    pub grants: MinimumGrants,
}

/// Prints an SQL script for the destination. The GRANTs are comments, because some of them are for the source.
impl fmt::Display for Preparation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.statements.is_empty() {
            writeln!(
                f,
                "-- Run this script on the destination, or let `rowferry prepare --apply` run it.\n{SESSION};\n"
            )?;
            self.statements.iter().try_for_each(|statement| writeln!(f, "{statement};\n"))?;
        } else if self.problems.is_empty() {
            writeln!(f, "-- The archive's tables need no change.\n")?;
        }
        let labelled =
            self.problems.iter().map(|text| ("NOT DONE", text)).chain(self.remarks.iter().map(|text| ("Note", text)));
        for (label, text) in labelled {
            writeln!(f, "-- {label}: {}\n", text.replace(char::is_control, " "))?;
        }
        self.grants.to_string().lines().try_for_each(|line| writeln!(f, "{}", format!("-- {line}").trim_end()))
    }
}
