//! A column's attributes other than its type: its default, AUTO_INCREMENT, ON UPDATE, INVISIBLE and so on.
//!
//! When a column is added to the archive, existing rows get the same default as existing rows in the source did, so
//! that they can still be restored. When a column is modified, the server drops every attribute that the statement does
//! not repeat.
//!
//! The attributes are parsed from `SHOW CREATE TABLE`, because information_schema corrupts binary defaults and each
//! server quotes defaults differently there.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::mysql::{self, Connection, ident, literal, qualified};
use crate::schema::{Column, Kind, Table};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnDefault {
    /// A literal or the current time, which both MySQL and MariaDB accept after DEFAULT.
    Constant(String),
    Expression(String),
}

#[derive(Debug, Default)]
pub struct Attributes {
    pub default: Option<ColumnDefault>,
    /// The remaining attributes, as the server prints them.
    others: String,
}

impl Attributes {
    /// The clause that gives a column this type, and keeps its attributes.
    pub fn modify(&self, column: &Column) -> String {
        let default = match &self.default {
            None => String::new(),
            Some(ColumnDefault::Constant(value)) if is_large_object(column) => format!(" DEFAULT ({value})"),
            Some(ColumnDefault::Constant(value) | ColumnDefault::Expression(value)) => format!(" DEFAULT {value}"),
        };
        format!("MODIFY {}{default} {}", column.definition(), self.others).trim_end().to_owned()
    }
}

/// Whether the column is TEXT, BLOB or JSON. MySQL does not accept a literal as the default of such a column.
pub fn is_large_object(column: &Column) -> bool {
    ["text", "blob", "json"].iter().any(|end| column.data_type.ends_with(end))
}

/// The attributes of a table's columns, keyed by column name.
pub type AttributesByColumn = BTreeMap<String, Attributes>;

pub async fn read(connection: &mut Connection, schema: &str, table: &Table) -> mysql::Result<AttributesByColumn> {
    let row = mysql::query_one(connection, format!("SHOW CREATE TABLE {}", qualified(schema, &table.name))).await?;
    let lines: Vec<_> = row.bytes(1).unwrap_or_default().split(|&byte| byte == b'\n').collect();
    let attributes = |column: &Column| {
        let start = format!("  {} ", ident(&column.name));
        let definition = lines.iter().find_map(|line| line.strip_prefix(start.as_bytes())).ok_or_else(|| {
            mysql::Error::unexpected(format!("SHOW CREATE TABLE does not show {}.{}", table.name, column.name))
        })?;
        Ok((column.name.clone(), Attributes { default: parse(definition, column), others: others(definition) }))
    };
    table.columns.iter().map(attributes).collect()
}

/// Returns every attribute except the type, the collation, NULL or NOT NULL, and the default.
fn others(definition: &[u8]) -> String {
    let (mut words, mut kept) = (words(definition).into_iter().skip(1), Vec::new());
    while let Some(word) = words.next() {
        match word {
            b"unsigned" | b"zerofill" | b"NOT" | b"NULL" | b"CHARACTER" => {}
            b"SET" | b"COLLATE" | b"DEFAULT" => drop(words.next()),
            _ => kept.push(String::from_utf8_lossy(word)),
        }
    }
    kept.iter().join(" ")
}

fn parse(definition: &[u8], column: &Column) -> Option<ColumnDefault> {
    let value = *words(definition).iter().skip_while(|&&word| word != b"DEFAULT").nth(1)?;
    if let [b'\'', quoted @ .., b'\''] = value {
        let bytes = unescape(quoted);
        return Some(ColumnDefault::Constant(match column.kind() {
            Some(Kind::Bytes) => format!("X'{}'", hex::encode(bytes)),
            _ => literal(&String::from_utf8_lossy(&bytes)),
        }));
    }
    let text = String::from_utf8_lossy(value).into_owned();
    let is_now = text.to_lowercase().starts_with("current_timestamp") && column.data_type != "date";
    match text.as_str() {
        "NULL" => None,
        _ if is_now || !text.contains(['(', '`']) => Some(ColumnDefault::Constant(text)),
        _ => Some(ColumnDefault::Expression(text)),
    }
}

/// Splits at the spaces and commas that are outside quotes and brackets.
fn words(definition: &[u8]) -> Vec<&[u8]> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0);
    let ends_word = |&byte: &u8| {
        match (quote, byte) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(b'\''), b'\\') => escaped = true,
            (Some(open), _) if byte == open => quote = None,
            (None, b'\'' | b'`') => quote = Some(byte),
            (None, b'(') => depth += 1,
            (None, b')') => depth -= 1,
            (None, b' ' | b',') => return depth == 0,
            _ => {}
        }
        false
    };
    definition.split(ends_word).collect()
}

fn unescape(quoted: &[u8]) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), quoted.iter().copied());
    while let Some(byte) = rest.next() {
        bytes.extend(match (byte, matches!(byte, b'\\' | b'\'').then(|| rest.next()).flatten()) {
            (b'\\', Some(b'0')) => Some(0),
            (b'\\', Some(b'n')) => Some(b'\n'),
            (b'\\', Some(b'r')) => Some(b'\r'),
            (b'\\', Some(b'Z')) => Some(0x1a),
            (_, escaped) => escaped.or(Some(byte)),
        });
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn default(definition: &str) -> Option<ColumnDefault> {
        parse(definition.as_bytes(), &Column::sample(definition.split(' ').next().unwrap()))
    }

    #[test]
    fn the_word_default_inside_quotes_is_only_text() {
        assert_eq!(default("int NOT NULL COMMENT 'no DEFAULT 5 here',"), None);
        assert_eq!(default("enum('a DEFAULT b','c') DEFAULT 'c',"), Some(ColumnDefault::Constant("'c'".into())));
    }

    #[test]
    fn literals_are_told_from_expressions() {
        assert_eq!(
            default("varchar(9) DEFAULT 'it''s, (x)' COMMENT 'y',"),
            Some(ColumnDefault::Constant("'it''s, (x)'".into()))
        );
        assert_eq!(default(r"varbinary(4) DEFAULT '\0\\a',"), Some(ColumnDefault::Constant("X'005c61'".into())));
        assert_eq!(default("int DEFAULT ((1 + `a`)),"), Some(ColumnDefault::Expression("((1 + `a`))".into())));
        assert_eq!(default("int DEFAULT NULL,"), None);
    }
}
