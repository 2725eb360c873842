//! The format in which JSON documents are transferred. MySQL's JSON changes when it is printed and parsed again: a
//! decimal comes back as a double, a date as a string, and a double with many digits as a slightly different number.
//!
//! So a document is transferred as its text and, if that is not enough, a NUL followed by its repairs: the arguments of
//! a `JSON_REPLACE` that puts the original values back. Digests cover both parts, so verification detects a lost type.

use crate::mysql::{self, literal};

/// Takes the place of the repairs when one of the values cannot be written in SQL.
pub(super) const UNWRITABLE: &str = "!";

pub(super) fn push_literal(document: &str, sql: &mut String) {
    match document.split_once('\0') {
        None => mysql::push_literal(sql, document),
        Some((text, repairs)) => sql.extend(["JSON_REPLACE(CAST(", &literal(text), " AS JSON)", repairs, ")"]),
    }
}

/// Whether the document has values whose types its text does not preserve.
pub(super) fn has_repairs(document: &[u8]) -> bool {
    document.contains(&0)
}

pub(super) fn is_unwritable(document: &[u8]) -> bool {
    document.ends_with(UNWRITABLE.as_bytes())
}
