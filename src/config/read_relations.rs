//! Reads a job's relations, and checks that they form one consistent graph.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::field::{Block, Field};
use super::{Action, Dependency, Relation};

const KEYS: &[&str] =
    &["table", "primary_key", "foreign_key", "dependency_type", "references", "match", "action", "relations"];
/// The YAML and JSON parsers allow 128 levels of nesting, and each level of relations uses two.
const MAX_DEPTH: usize = 60;
const MAX_RELATIONS: usize = 2000;

pub fn read(job: &Block, root_table: Option<&str>, primary_key: Option<&[String]>) -> Vec<Relation> {
    let mut reader = Reader::default();
    reader.primary_keys.extend(root_table.zip(primary_key).map(|(table, key)| (table.to_owned(), key.to_vec())));
    reader.relations_of(job, root_table, primary_key, 1)
}

/// Whether the text is allowed as the name of a table or column in a job.
pub fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || c == '_') && (1..=64).contains(&text.chars().count())
}

/// A table's or column's name.
pub fn name(field: &Field) -> Option<String> {
    field.parsed(|text| match is_name(text) {
        true => Ok(text.to_owned()),
        false if text.contains(',') => Err("write several columns as a list: [a, b]".to_owned()),
        false => Err("write a name of up to 64 letters, digits and underscores, with no schema or quotes".to_owned()),
    })
}

/// One column, or a list of them.
pub fn columns(field: &Field) -> Option<Vec<String>> {
    let columns: Vec<_> = field.items().iter().map(name).collect::<Option<_>>()?;
    match columns.iter().duplicates_by(|column| column.to_lowercase()).next() {
        Some(column) => field.reject(format!("the column `{column}` is listed twice: remove one")),
        None if columns.is_empty() => field.reject("this list is empty: name at least one column"),
        None => Some(columns),
    }
}

#[derive(Default)]
struct Reader {
    primary_keys: HashMap<String, Vec<String>>,
    /// The relations declared under each table that has any.
    declared: HashMap<String, Vec<Relation>>,
    count: usize,
}

impl Reader {
    fn relations_of(
        &mut self,
        block: &Block,
        table: Option<&str>,
        key: Option<&[String]>,
        depth: usize,
    ) -> Vec<Relation> {
        let Some(list) = block.given("relations") else { return Vec::new() };
        let items = list.items();
        self.count += items.len();
        if !items.is_empty() && (depth > MAX_DEPTH || self.count > MAX_RELATIONS) {
            block.report(format!(
                "a job can have at most {MAX_RELATIONS} relations, nested at most {MAX_DEPTH} deep: split it into \
                 several jobs"
            ));
            return Vec::new();
        }
        let relations: Vec<_> = items.iter().filter_map(|item| self.relation(item, key, depth)).collect();
        // Repeating the same list, as a YAML alias does, is allowed.
        if let Some(table) = table.filter(|_| !relations.is_empty())
            && *self.declared.entry(table.to_owned()).or_insert_with(|| relations.clone()) != relations
        {
            list.report(format!(
                "`{table}` appears more than once in this job, with different `relations`: declare them all under \
                 one of its entries, and they apply wherever the table appears"
            ));
        }
        relations
    }

    fn relation(&mut self, field: &Field, parent_key: Option<&[String]>, depth: usize) -> Option<Relation> {
        let block = field.block(KEYS);
        let table = block.required("table", "name the related table").and_then(|field| name(&field));
        let primary_key = self.primary_key(&block, table.as_deref());
        let references = block.get("references").and_then(|field| columns(&field));
        let referenced = if block.get("references").is_some() { references.as_deref() } else { parent_key };
        let foreign_key = foreign_key(&block, referenced);
        let actions = [("move", Action::Move), ("block", Action::Block)];
        let action = block.get("action").and_then(|field| field.choice(&actions)).unwrap_or_default();
        if action == Action::Block && !block.items("relations").is_empty() {
            block.report(
                "a relation with `action: block` moves no rows, so it cannot have `relations` of its own: remove \
                 either `action: block` or `relations`",
            );
        }
        let kinds = [("1-1", Dependency::OneToOne), ("1-N", Dependency::OneToMany)];
        Some(Relation {
            dependency_type: block.get("dependency_type").and_then(|field| field.choice(&kinds)).unwrap_or_default(),
            matches: block.given("match").map(|field| matches(&field)).unwrap_or_default(),
            relations: self.relations_of(&block, table.as_deref(), primary_key.as_deref(), depth + 1),
            table: table?,
            primary_key: primary_key?,
            foreign_key: foreign_key?,
            references,
            action,
        })
    }

    fn primary_key(&mut self, block: &Block, table: Option<&str>) -> Option<Vec<String>> {
        let field = block.required("primary_key", "name the related table's own primary key")?;
        let (key, table) = (columns(&field)?, table?);
        let first = self.primary_keys.entry(table.to_owned()).or_insert_with(|| key.clone());
        if *first != key {
            let (key, first) = (key.join(", "), first.join(", "));
            field.report(format!(
                "the primary key is ({key}) here, but ({first}) where `{table}` first appears: give the same key \
                 each time"
            ));
        }
        Some(key)
    }
}

fn foreign_key(block: &Block, referenced: Option<&[String]>) -> Option<Vec<String>> {
    let field = block.required("foreign_key", "name the related table's column that refers to its parent")?;
    let key = columns(&field)?;
    if let Some(referenced) = referenced.filter(|referenced| referenced.len() != key.len()) {
        field.report(format!(
            "({}) cannot refer to the parent's ({}): list one column for each of the parent's, in the same order, or \
             name the parent's columns in `references`",
            key.join(", "),
            referenced.join(", ")
        ));
    }
    Some(key)
}

fn matches(field: &Field) -> BTreeMap<String, String> {
    let pair = |(column, value): (&str, Field)| {
        if !is_name(column) {
            return value
                .reject("write `column: value`, where the column's name has only letters, digits and underscores");
        }
        Some((column.to_owned(), value.text()?.to_owned()))
    };
    field.entries().into_iter().filter_map(pair).collect()
}
