//! Quoting that means the same in every SQL mode.

use itertools::Itertools;
use sha2::{Digest, Sha256};

/// The most characters in the name of a schema or a table.
const LONGEST_NAME: usize = 64;

pub fn ident(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A comma-separated list of identifiers.
pub fn idents(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| ident(name.as_ref())).join(", ")
}

pub fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", ident(schema), ident(name))
}

/// A name made from another. Where it would be too long, a digest stands for the end of `name`.
pub fn derived_name(prefix: &str, name: &str, suffix: &str) -> String {
    let room = LONGEST_NAME - prefix.len() - suffix.len();
    if name.chars().count() <= room {
        return format!("{prefix}{name}{suffix}");
    }
    let start: String = name.chars().take(room - 9).collect();
    format!("{prefix}{start}_{}{suffix}", hex::encode(&Sha256::digest(name)[..4]))
}

/// A string literal.
pub fn literal(text: &str) -> String {
    let mut sql = String::with_capacity(text.len() + 2);
    push_literal(&mut sql, text);
    sql
}

/// Appends a string literal. Text with a backslash goes as hex, since the SQL mode decides what a backslash means;
/// so does empty text, which MariaDB's `EMPTY_STRING_IS_NULL` would turn into NULL.
pub fn push_literal(sql: &mut String, text: &str) {
    if text.is_empty() || text.bytes().any(|byte| matches!(byte, b'\\' | 0)) {
        sql.extend(["_utf8mb4 X'", &hex::encode(text), "'"]);
    } else if text.contains('\'') {
        sql.extend(["'", &text.replace('\'', "''"), "'"]);
    } else {
        sql.extend(["'", text, "'"]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_cannot_be_closed_from_inside() {
        assert_eq!(ident("a`b"), "`a``b`");
        assert_eq!(literal("it's"), "'it''s'");
        assert_eq!(literal("\\'"), "_utf8mb4 X'5c27'");
    }

    #[test]
    fn derived_names_fit_and_stay_apart() {
        assert_eq!(derived_name("", "orders", "__versions"), "orders__versions");
        let [one, other] = ["1", "2"].map(|end| derived_name("", &("é".repeat(63) + end), "__versions"));
        assert_eq!(one.chars().count(), LONGEST_NAME);
        assert_ne!(one, other);
    }
}
