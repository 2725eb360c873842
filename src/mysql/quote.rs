//! Quoting that means the same in every SQL mode.

use itertools::Itertools;
use sha2::{Digest, Sha256};

/// The server's limit on the length of a schema or table name.
const MAX_NAME_CHARS: usize = 64;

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

/// Adds a prefix and a suffix to a name. If the result would be too long, a hash replaces the end of `name`.
pub fn derived_name(prefix: &str, name: &str, suffix: &str) -> String {
    let max_chars = MAX_NAME_CHARS - prefix.len() - suffix.len();
    if name.chars().count() <= max_chars {
        return format!("{prefix}{name}{suffix}");
    }
    let start: String = name.chars().take(max_chars - 9).collect();
    format!("{prefix}{start}_{}{suffix}", hex::encode(&Sha256::digest(name)[..4]))
}

/// A string literal.
pub fn literal(text: &str) -> String {
    let mut sql = String::with_capacity(text.len() + 2);
    push_literal(&mut sql, text);
    sql
}

/// Appends a string literal. Text with a backslash is written as hex, because the SQL mode decides what a backslash
/// means. So is empty text, which MariaDB's `EMPTY_STRING_IS_NULL` would turn into NULL.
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
    fn derived_names_fit_the_limit_and_remain_distinct() {
        assert_eq!(derived_name("", "orders", "__versions"), "orders__versions");
        let [one, other] = ["1", "2"].map(|end| derived_name("", &("é".repeat(63) + end), "__versions"));
        assert_eq!(one.chars().count(), MAX_NAME_CHARS);
        assert_ne!(one, other);
    }
}
