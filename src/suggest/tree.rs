//! Builds the relation tree outward from the root table, first along foreign keys and then along guessed relations.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use super::error::Error;
use super::guess;
use super::link::{Evidence, Link};
use super::reader::SchemaReader;
use crate::config::Action;
use crate::mysql;
use crate::schema::ownership::{usable_key, why_not_movable};
use crate::schema::{self, Table, ownership};
use crate::wording::closest_match;

pub struct Tree {
    pub root: String,
    pub primary_key: Vec<String>,
    /// The relations of each table whose rows are moved.
    links: BTreeMap<String, Vec<Link>>,
    /// For each moved table except the root table, the parent under which its relations are listed.
    parents: BTreeMap<String, String>,
}

impl Tree {
    pub async fn build(reader: &mut SchemaReader, root: &str) -> Result<Self, Error> {
        let primary_key = root_key(reader, root).await?;
        let mut tree = Self { root: root.to_owned(), primary_key, links: BTreeMap::new(), parents: BTreeMap::new() };
        // The walk is breadth first, so that each table's relations are listed as close to the root table as possible.
        let (mut waiting, mut reached) = (VecDeque::from([root.to_owned()]), VecDeque::new());
        while let Some(parent) = waiting.pop_front() {
            let links = declared(reader, &parent).await?;
            waiting.extend(tree.add(&parent, links));
            reached.push_back((parent, false));
        }
        let candidates = guess::candidates(reader).await?;
        while let Some((parent, is_new)) = reached.pop_front() {
            let Some(table) = reader.table(&parent).cloned() else { continue };
            let mut links = if is_new { declared(reader, &parent).await? } else { Vec::new() };
            links.extend(guess::links_into(reader, &candidates, &table).await?);
            reached.extend(tree.add(&parent, links).into_iter().map(|table| (table, true)));
        }
        Ok(tree)
    }

    pub fn links_of(&self, table: &str) -> &[Link] {
        self.links.get(table).map_or(&[], Vec::as_slice)
    }

    pub fn guesses(&self) -> usize {
        self.links.values().flatten().filter(|link| link.evidence == Evidence::Guess).count()
    }

    /// Whether any relation has `action: block`, including those that are commented out.
    pub fn has_blocking_relation(&self) -> bool {
        self.links.values().flatten().any(|link| link.action == Action::Block)
    }

    /// Adds a parent's relations, and returns the moved tables that were not in the tree before.
    fn add(&mut self, parent: &str, mut links: Vec<Link>) -> Vec<String> {
        let mut new = Vec::new();
        links.retain(Link::has_valid_names);
        for link in links.iter_mut().filter(|link| link.evidence != Evidence::Unusable) {
            if self.descends(parent, &link.table) {
                link.remarks.retain(|_| link.evidence == Evidence::Guess);
                link.block(match link.table == self.root {
                    true => format!("other rows of {} should be removed only when `where` selects them", self.root),
                    false => format!(
                        "moving these rows could remove rows of {} that belong to another row of {}",
                        link.table, self.root
                    ),
                });
            } else if link.action == Action::Move && !self.parents.contains_key(&link.table) {
                link.expands = true;
                self.parents.insert(link.table.clone(), parent.to_owned());
                new.push(link.table.clone());
            }
        }
        let all = self.links.entry(parent.to_owned()).or_default();
        all.extend(links);
        all.sort_by_key(|link| (link.evidence, link.action == Action::Block));
        new
    }

    fn descends(&self, table: &str, ancestor: &str) -> bool {
        std::iter::successors(Some(table), |&table| self.parents.get(table).map(String::as_str)).any(|t| t == ancestor)
    }
}

async fn root_key(reader: &mut SchemaReader, root: &str) -> Result<Vec<String>, Error> {
    reader.load([&root.to_owned()]).await?;
    let Some(table) = reader.table(root).filter(|table| table.is_base_table()) else {
        let hint = closest_match(root, reader.names.iter().map(String::as_str))
            .map(|name| format!(": did you mean {name}?"))
            .unwrap_or_default();
        return Err(Error::Request(format!("the source's schema {} has no table {root}{hint}", reader.schema)));
    };
    match why_not_movable(table) {
        Some(why) => Err(Error::Request(format!("{why}, so it cannot be a job's root_table until that is changed"))),
        None => Ok(usable_key(table).cloned().unwrap_or_default()),
    }
}

/// Returns a relation for each foreign key that refers to the table.
async fn declared(reader: &mut SchemaReader, parent: &str) -> mysql::Result<Vec<Link>> {
    let mut keys = reader.constraints_into(parent);
    // Some schemas declare the same foreign key twice.
    keys.sort_by(|a, b| (&a.table, &a.columns).cmp(&(&b.table, &b.columns)));
    keys.dedup_by(|a, b| {
        (&a.table, &a.columns, &a.referenced_columns) == (&b.table, &b.columns, &b.referenced_columns)
    });
    reader.load(keys.iter().map(|key| &key.table)).await?;
    let parent_key = reader.table(parent).and_then(usable_key);
    let link = |key: &schema::ForeignKey, child: &Table| {
        let mut link = Link::new(child, key.columns.clone(), Evidence::Constraint);
        link.references = (parent_key != Some(&key.referenced_columns)).then(|| key.referenced_columns.clone());
        let all = reader.constraints_of(&child.name);
        let doubt = ownership::why_not_owned(&reader.naming, child, key, all);
        if let Some(why) =
            why_not_movable(child).or(doubt).or_else(|| ownership::why_parent_is_ambiguous(reader.table(parent)?, key))
        {
            link.block(why);
        } else if let others @ [_, ..] = ownership::other_required_parents(child, key, all).as_slice() {
            link.remarks.push(format!("these rows also belong to {}", others.iter().join(" and ")));
        }
        link
    };
    Ok(keys.iter().filter_map(|key| Some(link(key, reader.table(&key.table)?))).collect())
}
