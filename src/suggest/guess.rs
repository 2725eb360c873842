//! Guesses relations that no foreign key declares. Candidates are found by column name and type, and then tested
//! against a sample of their values.

use super::link::{Evidence, Link};
use super::reader::SchemaReader;
use crate::mysql::{self, ErrorClass, ident, literal};
use crate::schema::naming::{NameMatch, words};
use crate::schema::ownership::{usable_key, why_not_movable};
use crate::schema::{Column, ImplicitValue, Kind, Table};

const SAMPLE_ROWS: u32 = 1000;

/// A column that could refer to a parent table. Its name is split into words only once.
pub struct Candidate {
    table: String,
    column: String,
    words: Vec<String>,
    /// For a polymorphic column such as `owner_id`, the name of the matching `owner_type` column and the values seen in
    /// it.
    types: Option<(String, Vec<String>)>,
}

/// Returns the schema's columns that are not part of any foreign key.
pub async fn candidates(reader: &mut SchemaReader) -> mysql::Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for columns in std::mem::take(&mut reader.columns).chunk_by(|a, b| a.0 == b.0) {
        for (table, column) in columns {
            if reader.constraints_of(table).iter().any(|key| key.columns.contains(column)) {
                continue;
            }
            let role = column.strip_suffix("_id");
            let types = match columns.iter().find(|(_, other)| role.is_some() && other.strip_suffix("_type") == role) {
                Some((_, other)) => Some((other.clone(), values(reader, table, other).await?)),
                None => None,
            };
            found.push(Candidate { table: table.clone(), column: column.clone(), words: words(column), types });
        }
    }
    Ok(found)
}

pub async fn links_into(
    reader: &mut SchemaReader,
    candidates: &[Candidate],
    parent: &Table,
) -> mysql::Result<Vec<Link>> {
    let Some([key]) = usable_key(parent).map(Vec::as_slice) else { return Ok(Vec::new()) };
    let Some(key) = parent.column(key) else { return Ok(Vec::new()) };
    let named = references_to(reader, candidates, parent, key);
    reader.load(named.iter().map(|reference| &reference.candidate.table)).await?;
    let mut links = Vec::new();
    for Reference { candidate, mention, matches } in named {
        let Some(child) = reader.table(&candidate.table).cloned() else { continue };
        let Some(column) = child.column(&candidate.column).filter(|column| column.compares_exactly_with(key)) else {
            continue;
        };
        let is_own_key = usable_key(&child).is_some_and(|key| *key == [column.name.clone()]);
        if is_own_key
            && (mention == NameMatch::WithRole
                || child.implicit_values.get(&column.name) == Some(&ImplicitValue::AutoIncrement))
        {
            continue;
        }
        let mut link = Link { matches, ..Link::new(&child, vec![column.name.clone()], Evidence::Guess) };
        let indexed = child.lookup_index(&link.foreign_key, link.matches.iter().map(|(column, _)| column)).is_some();
        let counts = sample(reader, sample_sql(&link, column, indexed, parent, key)).await?;
        let (tried, found): (u32, u32) =
            counts.first().map_or(Ok((0, 0)), |row| Ok::<_, mysql::Error>((row.parse(0)?, row.parse(1)?)))?;
        // Some orphaned rows are normal without a foreign key, so half of the values are enough.
        if found * 2 < tried {
            continue;
        }
        link.remarks.push(match tried {
            0 => "guessed from the name only, because there are no values to sample".to_owned(),
            _ => format!("{found} of {tried} sampled values found in {}", parent.name),
        });
        link.remarks.extend((!indexed).then(|| format!("needs an index on {} first", column.name)));
        let plain_one =
            |other: &Link| other.table == link.table && other.action == link.action && other.matches.is_none();
        if let Some(why) = why_not_movable(&child) {
            (link.evidence, link.remarks) = (Evidence::Unusable, vec![why]);
        } else if mention == NameMatch::WithRole && links.iter().any(plain_one) {
            link.block(format!(
                "the table has another relation to {}, and that row may stay in the source",
                parent.name
            ));
        }
        links.push(link);
    }
    Ok(links)
}

/// A candidate that refers to the parent by its name or by its type column.
struct Reference<'a> {
    candidate: &'a Candidate,
    mention: NameMatch,
    /// The type column and its value, for a polymorphic relation.
    matches: Option<(String, String)>,
}

/// Returns the candidates whose name or type column refers to the parent. Within a table, plain names such as `user_id`
/// come before names with a role, such as `approved_user_id`.
fn references_to<'a>(
    reader: &SchemaReader,
    candidates: &'a [Candidate],
    parent: &Table,
    key: &Column,
) -> Vec<Reference<'a>> {
    let target = reader.naming.target(&parent.name, &key.name);
    let mut named = Vec::new();
    for candidate in candidates.iter().filter(|c| (&c.table, &c.column) != (&parent.name, &key.name)) {
        let is_parent_column = candidate.words.iter().any(|word| word == "parent") && candidate.words.len() <= 2;
        let typed = candidate.types.iter().flat_map(|(column, values)| values.iter().map(move |value| (column, value)));
        let typed: Vec<_> = typed.filter(|(_, value)| reader.naming.names(value, &parent.name)).collect();
        if !typed.is_empty() {
            named.extend(typed.into_iter().map(|(c, value)| Reference {
                candidate,
                mention: NameMatch::Direct,
                matches: Some((c.clone(), value.clone())),
            }));
        } else if let Some(mention) = target.match_column(&candidate.words) {
            named.push(Reference { candidate, mention, matches: None });
        } else if is_parent_column && candidate.table == parent.name && candidate.types.is_none() {
            named.push(Reference { candidate, mention: NameMatch::WithRole, matches: None });
        }
    }
    named.sort_by_key(|&Reference { candidate, mention, .. }| (&candidate.table, std::cmp::Reverse(mention)));
    named
}

fn all_columns(link: &Link) -> Vec<String> {
    link.matches.iter().map(|(column, _)| column).chain(&link.foreign_key).cloned().collect()
}

/// Counts the distinct values in a sample, and those of them that the parent has.
fn sample_sql(link: &Link, column: &Column, indexed: bool, parent: &Table, key: &Column) -> String {
    let (table, name, key) = (ident(&link.table), ident(&column.name), ident(&key.name));
    // Schemas without foreign keys often use 0 or an empty string to mean "no parent".
    let mut condition = match column.kind() {
        Some(Kind::Integer | Kind::Decimal) => format!("{name} > 0"),
        _ => format!("LENGTH({name}) > 0"),
    };
    if let Some((type_column, value)) = &link.matches {
        condition += &format!(" AND {} = {}", ident(type_column), literal(value));
    }
    // Searching for matching rows is only fast with an index. Without one, the condition is applied to the sample
    // instead.
    let (inner, outer) = if indexed { (condition.as_str(), "TRUE") } else { ("TRUE", condition.as_str()) };
    format!(
        "SELECT COUNT(*), COUNT(p.{key}) FROM (SELECT DISTINCT {name} FROM \
         (SELECT {} FROM {table} WHERE {inner} LIMIT {SAMPLE_ROWS}) r WHERE {outer}) s \
         LEFT JOIN {} p ON p.{key} = s.{name}",
        mysql::idents(all_columns(link)),
        ident(&parent.name)
    )
}

/// Returns the distinct values of a type column: from the whole table if an index makes that cheap, and from a sample
/// of rows otherwise.
async fn values(reader: &mut SchemaReader, table: &String, column: &String) -> mysql::Result<Vec<String>> {
    reader.load([table]).await?;
    let leads_index =
        reader.table(table).is_some_and(|t| t.indexes_on(std::slice::from_ref(column)).any(|i| i.prefixes.is_empty()));
    let (table, column) = (ident(table), ident(column));
    let rows = if leads_index { table } else { format!("(SELECT {column} FROM {table} LIMIT {SAMPLE_ROWS}) r") };
    let answer = sample(reader, format!("SELECT DISTINCT {column} FROM {rows} LIMIT 100")).await?;
    Ok(answer.iter().filter_map(|row| row.optional(0)).collect())
}

/// Runs a sampling query. If it is denied or times out, the result is empty, which counts as no evidence either way.
async fn sample(reader: &mut SchemaReader, sql: String) -> mysql::Result<Vec<mysql::TextRow>> {
    match mysql::query(&mut reader.connection, sql).await {
        Err(error) if error.class != ErrorClass::Disconnected => Ok(Vec::new()),
        answer => answer,
    }
}
