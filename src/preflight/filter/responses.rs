//! Interprets the server's errors and warnings about a filter.

use crate::mysql;

/// Separates two kinds of error. If the server rejected the statement, that says something about the filter, and is the
/// inner error. If it did not respond or a lock wait timed out, nothing was checked, and that is the outer error.
pub fn separate_rejection<T>(answer: mysql::Result<T>) -> mysql::Result<mysql::Result<T>> {
    const TOO_MANY_PREPARED_STATEMENTS: u16 = 1461;
    match answer {
        Err(error) if error.is_transient() || matches!(error.number, None | Some(TOO_MANY_PREPARED_STATEMENTS)) => {
            Err(error)
        }
        answer => Ok(answer),
    }
}

/// Whether this row of SHOW WARNINGS says that a value could not be read as the type that was wanted.
pub fn is_failed_conversion(warning: &mysql::TextRow) -> bool {
    warning.named("Level").as_deref() == Some("Warning")
        && matches!(warning.named("Code").as_deref(), Some("1292" | "1366" | "1411" | "1525"))
}
