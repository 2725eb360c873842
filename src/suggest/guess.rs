//! Links that no constraint declares: found by name and type, and tried against a sample of values.

use super::catalogue::Catalogue;
use super::link::{Backing, Link};
use crate::mysql::{self, ErrorClass, ident, literal};
use crate::schema::naming::{Mention, words};
use crate::schema::ownership::{immovable, key_of};
use crate::schema::{Column, Fill, Kind, Table};

const SAMPLE_ROWS: u32 = 1000;

/// A column that could refer to a parent, with its name taken apart once.
pub struct Candidate {
    table: String,
    column: String,
    words: Vec<String>,
    /// For `owner_id`: the column `owner_type` beside it, and the values seen in that.
    types: Option<(String, Vec<String>)>,
}

/// The schema's columns that are in no constraint.
pub async fn candidates(catalogue: &mut Catalogue) -> mysql::Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for columns in std::mem::take(&mut catalogue.columns).chunk_by(|a, b| a.0 == b.0) {
        for (table, column) in columns {
            if catalogue.constraints_of(table).iter().any(|key| key.columns.contains(column)) {
                continue;
            }
            let role = column.strip_suffix("_id");
            let types = match columns.iter().find(|(_, other)| role.is_some() && other.strip_suffix("_type") == role) {
                Some((_, other)) => Some((other.clone(), values(catalogue, table, other).await?)),
                None => None,
            };
            found.push(Candidate { table: table.clone(), column: column.clone(), words: words(column), types });
        }
    }
    Ok(found)
}

pub async fn links_into(
    catalogue: &mut Catalogue,
    candidates: &[Candidate],
    parent: &Table,
) -> mysql::Result<Vec<Link>> {
    let Some([key]) = key_of(parent).map(Vec::as_slice) else { return Ok(Vec::new()) };
    let Some(key) = parent.column(key) else { return Ok(Vec::new()) };
    let named = named(catalogue, candidates, parent, key);
    catalogue.load(named.iter().map(|(candidate, ..)| &candidate.table)).await?;
    let mut links = Vec::new();
    for (candidate, mention, matches) in named {
        let Some(child) = catalogue.table(&candidate.table).cloned() else { continue };
        let Some(column) = child.column(&candidate.column).filter(|column| column.compares_exactly_with(key)) else {
            continue;
        };
        let is_own_key = key_of(&child).is_some_and(|key| *key == [column.name.clone()]);
        if is_own_key && (mention == Mention::InRole || child.fills.get(&column.name) == Some(&Fill::AutoIncrement)) {
            continue;
        }
        let mut link = Link { matches, ..Link::new(&child, vec![column.name.clone()], Backing::Guess) };
        let indexed = child.lookup_index(&link.foreign_key, link.matches.iter().map(|(column, _)| column)).is_some();
        let counts = sample(catalogue, sample_sql(&link, column, indexed, parent, key)).await?;
        let (tried, found): (u32, u32) =
            counts.first().map_or(Ok((0, 0)), |row| Ok::<_, mysql::Error>((row.parse(0)?, row.parse(1)?)))?;
        // Without a constraint, some orphans are to be expected.
        if found * 2 < tried {
            continue;
        }
        link.remarks.push(match tried {
            0 => "by name alone: no values to sample".to_owned(),
            _ => format!("{found} of {tried} sampled values found in {}", parent.name),
        });
        link.remarks.extend((!indexed).then(|| format!("needs an index on {} first", column.name)));
        let plain_one =
            |other: &Link| other.table == link.table && other.action == link.action && other.matches.is_none();
        if let Some(why) = immovable(&child) {
            (link.backing, link.remarks) = (Backing::Unusable, vec![why]);
        } else if mention == Mention::InRole && links.iter().any(plain_one) {
            link.block(format!("it has another link to {}, whose row may stay", parent.name));
        }
        links.push(link);
    }
    Ok(links)
}

type Named<'a> = (&'a Candidate, Mention, Option<(String, String)>);

/// The candidates whose name, or type column, points at the parent. Plain mentions come first.
fn named<'a>(catalogue: &Catalogue, candidates: &'a [Candidate], parent: &Table, key: &Column) -> Vec<Named<'a>> {
    let target = catalogue.naming.target(&parent.name, &key.name);
    let mut named = Vec::new();
    for candidate in candidates.iter().filter(|c| (&c.table, &c.column) != (&parent.name, &key.name)) {
        let is_parent_column = candidate.words.iter().any(|word| word == "parent") && candidate.words.len() <= 2;
        let typed = candidate.types.iter().flat_map(|(column, values)| values.iter().map(move |value| (column, value)));
        let typed: Vec<_> = typed.filter(|(_, value)| catalogue.naming.names(value, &parent.name)).collect();
        if !typed.is_empty() {
            named.extend(
                typed.into_iter().map(|(c, value)| (candidate, Mention::Plain, Some((c.clone(), value.clone())))),
            );
        } else if let Some(mention) = target.mention(&candidate.words) {
            named.push((candidate, mention, None));
        } else if is_parent_column && candidate.table == parent.name && candidate.types.is_none() {
            named.push((candidate, Mention::InRole, None));
        }
    }
    named.sort_by_key(|&(candidate, mention, _)| (&candidate.table, std::cmp::Reverse(mention)));
    named
}

fn all_columns(link: &Link) -> Vec<String> {
    link.matches.iter().map(|(column, _)| column).chain(&link.foreign_key).cloned().collect()
}

/// Counts the distinct values in a sample, and those of them that the parent has.
fn sample_sql(link: &Link, column: &Column, indexed: bool, parent: &Table, key: &Column) -> String {
    let (table, name, key) = (ident(&link.table), ident(&column.name), ident(&key.name));
    // Such schemas often write 0 or nothing for "no parent".
    let mut condition = match column.kind() {
        Some(Kind::Integer | Kind::Decimal) => format!("{name} > 0"),
        _ => format!("LENGTH({name}) > 0"),
    };
    if let Some((type_column, value)) = &link.matches {
        condition += &format!(" AND {} = {}", ident(type_column), literal(value));
    }
    // Only an index makes the search for such rows a short one.
    let (inner, outer) = if indexed { (condition.as_str(), "TRUE") } else { ("TRUE", condition.as_str()) };
    format!(
        "SELECT COUNT(*), COUNT(p.{key}) FROM (SELECT DISTINCT {name} FROM \
         (SELECT {} FROM {table} WHERE {inner} LIMIT {SAMPLE_ROWS}) r WHERE {outer}) s \
         LEFT JOIN {} p ON p.{key} = s.{name}",
        mysql::idents(all_columns(link)),
        ident(&parent.name)
    )
}

/// The values of a type column in a sample of rows, and those that an index gives away cheaply.
async fn values(catalogue: &mut Catalogue, table: &String, column: &String) -> mysql::Result<Vec<String>> {
    catalogue.load([table]).await?;
    let leads_index = catalogue
        .table(table)
        .is_some_and(|t| t.indexes_on(std::slice::from_ref(column)).any(|i| i.prefixes.is_empty()));
    let (table, column) = (ident(table), ident(column));
    let rows = if leads_index { table } else { format!("(SELECT {column} FROM {table} LIMIT {SAMPLE_ROWS}) r") };
    let answer = sample(catalogue, format!("SELECT DISTINCT {column} FROM {rows} LIMIT 100")).await?;
    Ok(answer.iter().filter_map(|row| row.optional(0)).collect())
}

/// A sample that is refused, or takes too long, is no evidence either way.
async fn sample(catalogue: &mut Catalogue, sql: String) -> mysql::Result<Vec<mysql::TextRow>> {
    match mysql::query(&mut catalogue.connection, sql).await {
        Err(error) if error.class != ErrorClass::Disconnected => Ok(Vec::new()),
        answer => answer,
    }
}
