//! MySQL's JSON does not survive its own text: a decimal comes back as a double, a date as a string, and a long
//! double as its neighbour.
//!
//! So a document travels as its text and, where that is not enough, a NUL and the arguments of a `JSON_REPLACE` that
//! puts the true values back. The server is asked only for the types of the values whose text leaves a doubt.
//! Digests cover both parts, so verification sees a lost type.

use std::collections::HashMap;

use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::value::RawValue;

use super::{Access, KeySet, Ranges, Tuples, Zone, values};
use crate::mysql::{self, Connection, Error, literal};
use crate::schema::Kind;

const PATHS_IN_A_STATEMENT: usize = 200;
/// Documents are asked about together until they have this many doubtful values.
const LEAVES_IN_A_GROUP: usize = 20_000;
/// Stands in place of the arguments when no SQL can make one of the values again.
const UNWRITABLE: &str = "!";

pub(super) fn push_literal(document: &str, sql: &mut String) {
    match document.split_once('\0') {
        None => mysql::push_literal(sql, document),
        Some((text, repairs)) => sql.extend(["JSON_REPLACE(CAST(", &literal(text), " AS JSON)", repairs, ")"]),
    }
}

/// Whether the document is more than its text.
pub(super) fn has_repairs(document: &[u8]) -> bool {
    document.contains(&0)
}

pub(super) fn is_unwritable(document: &[u8]) -> bool {
    document.ends_with(UNWRITABLE.as_bytes())
}

/// A value whose text does not settle its type.
struct Leaf<'a> {
    /// Its place in [`Group::paths`].
    path: usize,
    text: &'a str,
    repair: Option<String>,
}

/// Documents of one column that have much the same paths, so that one statement serves them all.
#[derive(Default)]
struct Group<'a> {
    paths: IndexSet<String>,
    keys: KeySet,
    documents: Vec<(usize, Vec<Leaf<'a>>)>,
    leaves: usize,
}

/// Adds the repairs to the documents of rows that were just read on this connection.
pub(super) async fn annotate(connection: &mut Connection, access: &Access, rows: Tuples) -> mysql::Result<Tuples> {
    let mut repairs = HashMap::new();
    for column in access.layout.fields.iter().positions(|field| field.kind == Kind::Json) {
        let (mut group, mut doubts, mut path) = (Group::default(), Vec::new(), String::from("$"));
        for (place, row) in rows.iter().enumerate() {
            let Some(text) = values(row).nth(column).flatten() else { continue };
            serde_json::from_slice(text).and_then(|document| collect(document, &mut path, &mut doubts)).map_err(
                |_| {
                    Error::unexpected(format!(
                        "column {} holds a document that is not JSON",
                        access.layout.fields[column].name
                    ))
                },
            )?;
            if group.is_full(&doubts) {
                std::mem::take(&mut group).ask(connection, access, column, &mut repairs).await?;
            }
            group.add(place, access.layout.key(row), &mut doubts);
        }
        group.ask(connection, access, column, &mut repairs).await?;
    }
    if repairs.is_empty() {
        return Ok(rows);
    }
    let mut annotated = Tuples::default();
    for (place, row) in rows.iter().enumerate() {
        for (column, value) in values(row).enumerate() {
            match value.zip(repairs.get(&(place, column))) {
                Some((text, repair)) => annotated.push_value(Some(&[text, b"\0", repair.as_bytes()].concat())),
                None => annotated.push_value(value),
            }
        }
        annotated.end();
    }
    Ok(annotated)
}

impl<'a> Group<'a> {
    fn is_full(&self, doubts: &[(String, &str)]) -> bool {
        let new = doubts.iter().filter(|(path, _)| !self.paths.contains(path)).count();
        let usual = self.leaves / self.documents.len().max(1);
        self.leaves > LEAVES_IN_A_GROUP || (new > 0 && self.paths.len() + new > 32.max(3 * usual))
    }

    fn add(&mut self, row: usize, key: &[u8], doubts: &mut Vec<(String, &'a str)>) {
        if !doubts.is_empty() && self.keys.insert(key) {
            self.leaves += doubts.len();
            let leaf = |(path, text)| Leaf { path: self.paths.insert_full(path).0, text, repair: None };
            self.documents.push((row, doubts.drain(..).map(leaf).collect()));
        }
        doubts.clear();
    }

    async fn ask(
        mut self,
        connection: &mut Connection,
        access: &Access,
        column: usize,
        repairs: &mut HashMap<(usize, usize), String>,
    ) -> mysql::Result<()> {
        let (name, width) = (access.layout.fields[column].column(""), access.layout.key_width);
        let (key, from) = (access.select_key("", Zone::Utc), access.through_key());
        let conditions = access.key_matcher(Ranges::Loose).conditions(self.keys.iter());
        let paths: Vec<&String> = self.paths.iter().collect();
        let statements = paths.chunks(PATHS_IN_A_STATEMENT).enumerate().flat_map(|(part, paths)| {
            let types =
                paths.iter().map(|path| format!("JSON_TYPE(JSON_EXTRACT({name}, {}))", literal(path))).join(", ");
            let select = format!("SELECT {key}, {part}, {types} FROM {from}");
            conditions.iter().map(move |keys| format!("{select} WHERE {}", keys.sql))
        });
        // In the order of their paths, so that each answer finds its own leaves at once.
        self.documents.iter_mut().for_each(|(_, leaves)| leaves.sort_by_key(|leaf| leaf.path));
        let mut found = Tuples::default();
        for (request, _) in access.server.requests(statements) {
            mysql::for_each(connection, request, |answer| {
                found.clear();
                access.push_key(answer, 0, &mut found)?;
                let Some(document) = self.keys.place(found.get(0)) else { return Ok(()) };
                let first = answer.parse::<usize>(width)? * PATHS_IN_A_STATEMENT;
                let leaves = &mut self.documents[document].1;
                let start = leaves.partition_point(|leaf| leaf.path < first);
                for leaf in leaves[start..].iter_mut().take_while(|leaf| leaf.path < first + PATHS_IN_A_STATEMENT) {
                    leaf.repair = repair(leaf.text, answer.bytes(width + 1 + leaf.path - first).unwrap_or_default());
                }
                Ok(())
            })
            .await?;
        }
        for (row, leaves) in &self.documents {
            // Sorted by the path's text, so that a document reads the same in any company.
            let needed =
                leaves.iter().filter_map(|leaf| Some((&self.paths[leaf.path], leaf.repair.as_deref()?))).sorted();
            let needed: Vec<_> = needed.collect();
            if needed.iter().any(|&(_, value)| value == UNWRITABLE) {
                repairs.insert((*row, column), UNWRITABLE.to_owned());
            } else if !needed.is_empty() {
                repairs.insert(
                    (*row, column),
                    needed.iter().map(|(path, value)| format!(",{},{value}", literal(path))).join(""),
                );
            }
        }
        Ok(())
    }
}

fn collect<'a>(value: &'a RawValue, path: &mut String, doubts: &mut Vec<(String, &'a str)>) -> serde_json::Result<()> {
    let (text, parent) = (value.get(), path.len());
    match text.as_bytes() {
        [b'{', ..] => {
            for (name, member) in serde_json::from_str::<IndexMap<String, &RawValue>>(text)? {
                path.extend([".", &serde_json::to_string(&name)?]);
                collect(member, path, doubts)?;
                path.truncate(parent);
            }
        }
        [b'[', ..] => {
            for (place, item) in serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().enumerate() {
                path.push_str(&format!("[{place}]"));
                collect(item, path, doubts)?;
                path.truncate(parent);
            }
        }
        [b'"', inner @ .., b'"'] if may_be_typed(inner) => doubts.push((path.clone(), text)),
        [b'-' | b'0'..=b'9', ..] => doubts.push((path.clone(), text)),
        _ => {}
    }
    Ok(())
}

/// Whether a string is how MySQL prints a date, a time or a binary value.
fn may_be_typed(string: &[u8]) -> bool {
    let temporal = string.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b':' | b'.' | b' '));
    (temporal && matches!(string, [_, _, _, _, b'-', _, _, b'-', _, _] | [.., b'.', _, _, _, _, _, _]))
        || string.starts_with(b"base64:type")
}

/// An expression for the value, unless its text reads back as just that.
fn repair(text: &str, json_type: &[u8]) -> Option<String> {
    let unquoted = text.trim_matches('"');
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let reads_unsigned = text.parse::<u64>().is_ok_and(|number| number > u32::MAX.into());
    Some(match json_type {
        b"STRING" => return None,
        b"INTEGER" if !reads_unsigned => return None,
        b"UNSIGNED INTEGER" if reads_unsigned => return None,
        // The server's parser is exact for up to 15 digits with no exponent.
        b"DOUBLE" if digits <= 15 && text.contains('.') && !text.contains('e') => return None,
        b"INTEGER" => format!("CAST({text} AS SIGNED)"),
        b"UNSIGNED INTEGER" => format!("CAST({text} AS UNSIGNED)"),
        b"DOUBLE" if text.contains('e') => text.to_owned(),
        b"DOUBLE" => format!("{text}e0"),
        b"DECIMAL" if text.contains('.') => text.to_owned(),
        b"DECIMAL" => format!("CAST({text} AS DECIMAL({digits}))"),
        b"DATE" => format!("CAST('{unquoted}' AS DATE)"),
        b"DATETIME" | b"TIMESTAMP" => format!("CAST('{unquoted}' AS DATETIME(6))"),
        b"TIME" => format!("CAST('{unquoted}' AS TIME(6))"),
        _ => varbinary(unquoted).unwrap_or_else(|| UNWRITABLE.to_owned()),
    })
}

/// Of the binary types that a document can hold, only VARBINARY has a literal.
fn varbinary(printed: &str) -> Option<String> {
    let encoded = printed.strip_prefix("base64:type15:")?.replace("\\n", "");
    Some(format!("_binary X'{}'", hex::encode(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?)))
}
