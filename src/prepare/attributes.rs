//! What a column has beside its type: its default, and AUTO_INCREMENT, ON UPDATE, INVISIBLE and the like.
//!
//! When a column is added, the archive's old rows get the default that the source's old rows got, and so can still be
//! restored. When one is modified, the server drops whatever the statement does not repeat.
//!
//! They come from `SHOW CREATE TABLE`: the catalogue mangles binary defaults, and each server quotes its own way.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::mysql::{self, Connection, ident, literal, qualified};
use crate::schema::{Column, Kind, Table};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Filler {
    /// A literal or the current time, which both servers take after DEFAULT.
    Constant(String),
    Expression(String),
}

#[derive(Debug, Default)]
pub struct Attributes {
    pub default: Option<Filler>,
    /// As the server prints them.
    others: String,
}

impl Attributes {
    /// The clause that gives a column this type, and keeps its attributes.
    pub fn modify(&self, column: &Column) -> String {
        let default = match &self.default {
            None => String::new(),
            Some(Filler::Constant(value)) if is_large(column) => format!(" DEFAULT ({value})"),
            Some(Filler::Constant(value) | Filler::Expression(value)) => format!(" DEFAULT {value}"),
        };
        format!("MODIFY {}{default} {}", column.definition(), self.others).trim_end().to_owned()
    }
}

/// MySQL takes no literal as the default of such a column.
pub fn is_large(column: &Column) -> bool {
    ["text", "blob", "json"].iter().any(|end| column.data_type.ends_with(end))
}

/// By the column's name.
pub type ByColumn = BTreeMap<String, Attributes>;

pub async fn read(connection: &mut Connection, schema: &str, table: &Table) -> mysql::Result<ByColumn> {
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

/// All but the type, the collation, NULL and the default.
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

fn parse(definition: &[u8], column: &Column) -> Option<Filler> {
    let value = *words(definition).iter().skip_while(|&&word| word != b"DEFAULT").nth(1)?;
    if let [b'\'', quoted @ .., b'\''] = value {
        let bytes = unescape(quoted);
        return Some(Filler::Constant(match column.kind() {
            Some(Kind::Bytes) => format!("X'{}'", hex::encode(bytes)),
            _ => literal(&String::from_utf8_lossy(&bytes)),
        }));
    }
    let text = String::from_utf8_lossy(value).into_owned();
    let is_now = text.to_lowercase().starts_with("current_timestamp") && column.data_type != "date";
    match text.as_str() {
        "NULL" => None,
        _ if is_now || !text.contains(['(', '`']) => Some(Filler::Constant(text)),
        _ => Some(Filler::Expression(text)),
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

    fn default(definition: &str) -> Option<Filler> {
        parse(definition.as_bytes(), &Column::sample(definition.split(' ').next().unwrap()))
    }

    #[test]
    fn the_word_default_inside_quotes_is_only_text() {
        assert_eq!(default("int NOT NULL COMMENT 'no DEFAULT 5 here',"), None);
        assert_eq!(default("enum('a DEFAULT b','c') DEFAULT 'c',"), Some(Filler::Constant("'c'".into())));
    }

    #[test]
    fn literals_are_told_from_expressions() {
        assert_eq!(
            default("varchar(9) DEFAULT 'it''s, (x)' COMMENT 'y',"),
            Some(Filler::Constant("'it''s, (x)'".into()))
        );
        assert_eq!(default(r"varbinary(4) DEFAULT '\0\\a',"), Some(Filler::Constant("X'005c61'".into())));
        assert_eq!(default("int DEFAULT ((1 + `a`)),"), Some(Filler::Expression("((1 + `a`))".into())));
        assert_eq!(default("int DEFAULT NULL,"), None);
    }
}
