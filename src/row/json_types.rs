//! Adds the repairs that `json.rs` describes to JSON documents. The server is asked only for the types of the values
//! whose text is ambiguous.

use std::collections::HashMap;

use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::value::RawValue;

use super::json::UNWRITABLE;
use super::{KeySet, Ranges, TableAccess, Tuples, Zone, values};
use crate::mysql::{self, Connection, Error, literal};
use crate::schema::Kind;

const PATHS_PER_STATEMENT: usize = 200;
/// Documents are queried together until they have this many ambiguous values.
const MAX_LEAVES_PER_GROUP: usize = 20_000;

/// A value in a document whose text does not determine its type.
struct AmbiguousValue<'a> {
    path: String,
    text: &'a str,
}

/// A document, by the indexes of its row and its column among the rows that were read.
#[derive(PartialEq, Eq, Hash)]
struct Cell {
    row: usize,
    column: usize,
}

/// An ambiguous value that has been added to a group.
struct Leaf<'a> {
    /// The index of its path in [`Group::paths`].
    path: usize,
    text: &'a str,
    repair: Option<String>,
}

/// Documents of one column that have mostly the same paths, so that one statement can query them all.
#[derive(Default)]
struct Group<'a> {
    paths: IndexSet<String>,
    keys: KeySet,
    documents: Vec<(usize, Vec<Leaf<'a>>)>,
    leaves: usize,
}

/// Adds the repairs to the documents of rows that were just read on this connection.
pub(super) async fn add_repairs(
    connection: &mut Connection,
    access: &TableAccess,
    rows: Tuples,
) -> mysql::Result<Tuples> {
    let mut repairs = HashMap::new();
    for column in access.layout.fields.iter().positions(|field| field.kind == Kind::Json) {
        let (mut group, mut ambiguous, mut path) = (Group::default(), Vec::new(), String::from("$"));
        for (index, row) in rows.iter().enumerate() {
            let Some(text) = values(row).nth(column).flatten() else { continue };
            serde_json::from_slice(text)
                .and_then(|document| collect_ambiguous(document, &mut path, &mut ambiguous))
                .map_err(|_| {
                    Error::unexpected(format!(
                        "column {} contains a value that is not valid JSON",
                        access.layout.fields[column].name
                    ))
                })?;
            if group.is_full(&ambiguous) {
                std::mem::take(&mut group).query_types(connection, access, column, &mut repairs).await?;
            }
            group.add(index, access.layout.key(row), &mut ambiguous);
        }
        group.query_types(connection, access, column, &mut repairs).await?;
    }
    if repairs.is_empty() {
        return Ok(rows);
    }
    let mut annotated = Tuples::default();
    for (index, row) in rows.iter().enumerate() {
        for (column, value) in values(row).enumerate() {
            match value.zip(repairs.get(&Cell { row: index, column })) {
                Some((text, repair)) => annotated.push_value(Some(&[text, b"\0", repair.as_bytes()].concat())),
                None => annotated.push_value(value),
            }
        }
        annotated.end();
    }
    Ok(annotated)
}

impl<'a> Group<'a> {
    fn is_full(&self, ambiguous: &[AmbiguousValue]) -> bool {
        let new = ambiguous.iter().filter(|value| !self.paths.contains(&value.path)).count();
        let usual = self.leaves / self.documents.len().max(1);
        self.leaves > MAX_LEAVES_PER_GROUP || (new > 0 && self.paths.len() + new > 32.max(3 * usual))
    }

    fn add(&mut self, row: usize, key: &[u8], ambiguous: &mut Vec<AmbiguousValue<'a>>) {
        if !ambiguous.is_empty() && self.keys.insert(key) {
            self.leaves += ambiguous.len();
            let leaf =
                |AmbiguousValue { path, text }| Leaf { path: self.paths.insert_full(path).0, text, repair: None };
            self.documents.push((row, ambiguous.drain(..).map(leaf).collect()));
        }
        ambiguous.clear();
    }

    async fn query_types(
        mut self,
        connection: &mut Connection,
        access: &TableAccess,
        column: usize,
        repairs: &mut HashMap<Cell, String>,
    ) -> mysql::Result<()> {
        let (name, width) = (access.layout.fields[column].column(""), access.layout.key_width);
        let (key, from) = (access.select_key("", Zone::Utc), access.table_with_key_index());
        let conditions = access.key_matcher(Ranges::Loose).conditions(self.keys.iter());
        let paths: Vec<&String> = self.paths.iter().collect();
        let statements = paths.chunks(PATHS_PER_STATEMENT).enumerate().flat_map(|(part, paths)| {
            let types =
                paths.iter().map(|path| format!("JSON_TYPE(JSON_EXTRACT({name}, {}))", literal(path))).join(", ");
            let select = format!("SELECT {key}, {part}, {types} FROM {from}");
            conditions.iter().map(move |keys| format!("{select} WHERE {}", keys.sql))
        });
        // Sort the leaves by path, so that those for each result row can be found by binary search.
        self.documents.iter_mut().for_each(|(_, leaves)| leaves.sort_by_key(|leaf| leaf.path));
        let mut found = Tuples::default();
        for (request, _) in access.server.requests(statements) {
            mysql::for_each(connection, request, |result_row| {
                found.clear();
                access.push_key(result_row, 0, &mut found)?;
                let Some(document) = self.keys.index_of(found.get(0)) else { return Ok(()) };
                let first = result_row.parse::<usize>(width)? * PATHS_PER_STATEMENT;
                let leaves = &mut self.documents[document].1;
                let start = leaves.partition_point(|leaf| leaf.path < first);
                for leaf in leaves[start..].iter_mut().take_while(|leaf| leaf.path < first + PATHS_PER_STATEMENT) {
                    leaf.repair =
                        repair(leaf.text, result_row.bytes(width + 1 + leaf.path - first).unwrap_or_default());
                }
                Ok(())
            })
            .await?;
        }
        for (row, leaves) in &self.documents {
            // Sort by the path's text, so that a document's repairs do not depend on which other documents are in its
            // group.
            let needed =
                leaves.iter().filter_map(|leaf| Some((&self.paths[leaf.path], leaf.repair.as_deref()?))).sorted();
            let needed: Vec<_> = needed.collect();
            if needed.iter().any(|&(_, value)| value == UNWRITABLE) {
                repairs.insert(Cell { row: *row, column }, UNWRITABLE.to_owned());
            } else if !needed.is_empty() {
                repairs.insert(
                    Cell { row: *row, column },
                    needed.iter().map(|(path, value)| format!(",{},{value}", literal(path))).join(""),
                );
            }
        }
        Ok(())
    }
}

fn collect_ambiguous<'a>(
    value: &'a RawValue,
    path: &mut String,
    ambiguous: &mut Vec<AmbiguousValue<'a>>,
) -> serde_json::Result<()> {
    let (text, parent) = (value.get(), path.len());
    match text.as_bytes() {
        [b'{', ..] => {
            for (name, member) in serde_json::from_str::<IndexMap<String, &RawValue>>(text)? {
                path.extend([".", &serde_json::to_string(&name)?]);
                collect_ambiguous(member, path, ambiguous)?;
                path.truncate(parent);
            }
        }
        [b'[', ..] => {
            for (index, item) in serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().enumerate() {
                path.push_str(&format!("[{index}]"));
                collect_ambiguous(item, path, ambiguous)?;
                path.truncate(parent);
            }
        }
        [b'"', inner @ .., b'"'] if may_be_typed(inner) => ambiguous.push(AmbiguousValue { path: path.clone(), text }),
        [b'-' | b'0'..=b'9', ..] => ambiguous.push(AmbiguousValue { path: path.clone(), text }),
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

/// An SQL expression for the value, or `None` if parsing its text gives exactly the same value and type.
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

/// Of the binary types that a document can contain, only VARBINARY can be written as a literal.
fn varbinary(printed: &str) -> Option<String> {
    let encoded = printed.strip_prefix("base64:type15:")?.replace("\\n", "");
    Some(format!("_binary X'{}'", hex::encode(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?)))
}
