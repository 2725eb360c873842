//! Walks outward from the root: first along constraints, and then along guesses.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use super::catalogue::Catalogue;
use super::link::{Backing, Link};
use super::{Error, guess};
use crate::config::Action;
use crate::mysql;
use crate::schema::ownership::{immovable, key_of};
use crate::schema::{self, Table, ownership};
use crate::wording::nearest;

pub struct Tree {
    pub root: String,
    pub primary_key: Vec<String>,
    /// Each moving table's own relations.
    links: BTreeMap<String, Vec<Link>>,
    /// Each moving table but the root, and the parent under which its relations stand.
    parents: BTreeMap<String, String>,
}

impl Tree {
    pub async fn grow(catalogue: &mut Catalogue, root: &str) -> Result<Self, Error> {
        let primary_key = root_key(catalogue, root).await?;
        let mut tree = Self { root: root.to_owned(), primary_key, links: BTreeMap::new(), parents: BTreeMap::new() };
        // Breadth first, so that each table's relations stand as near to the root as they can.
        let (mut waiting, mut reached) = (VecDeque::from([root.to_owned()]), VecDeque::new());
        while let Some(parent) = waiting.pop_front() {
            let links = declared(catalogue, &parent).await?;
            waiting.extend(tree.add(&parent, links));
            reached.push_back((parent, false));
        }
        let candidates = guess::candidates(catalogue).await?;
        while let Some((parent, is_new)) = reached.pop_front() {
            let Some(table) = catalogue.table(&parent).cloned() else { continue };
            let mut links = if is_new { declared(catalogue, &parent).await? } else { Vec::new() };
            links.extend(guess::links_into(catalogue, &candidates, &table).await?);
            reached.extend(tree.add(&parent, links).into_iter().map(|table| (table, true)));
        }
        Ok(tree)
    }

    pub fn links_of(&self, table: &str) -> &[Link] {
        self.links.get(table).map_or(&[], Vec::as_slice)
    }

    pub fn guesses(&self) -> usize {
        self.links.values().flatten().filter(|link| link.backing == Backing::Guess).count()
    }

    /// Gives the tables that move for the first time.
    fn add(&mut self, parent: &str, mut links: Vec<Link>) -> Vec<String> {
        let mut new = Vec::new();
        links.retain(Link::can_be_written);
        for link in links.iter_mut().filter(|link| link.backing != Backing::Unusable) {
            if self.descends(parent, &link.table) {
                link.remarks.retain(|_| link.backing == Backing::Guess);
                link.block(match link.table == self.root {
                    true => format!("other {} rows go only when `where` selects them", self.root),
                    false => format!("it could reach the {} rows of another family", link.table),
                });
            } else if link.action == Action::Move && !self.parents.contains_key(&link.table) {
                link.expands = true;
                self.parents.insert(link.table.clone(), parent.to_owned());
                new.push(link.table.clone());
            }
        }
        let all = self.links.entry(parent.to_owned()).or_default();
        all.extend(links);
        all.sort_by_key(|link| (link.backing, link.action == Action::Block));
        new
    }

    fn descends(&self, table: &str, ancestor: &str) -> bool {
        std::iter::successors(Some(table), |&table| self.parents.get(table).map(String::as_str)).any(|t| t == ancestor)
    }
}

async fn root_key(catalogue: &mut Catalogue, root: &str) -> Result<Vec<String>, Error> {
    catalogue.load([&root.to_owned()]).await?;
    let Some(table) = catalogue.table(root).filter(|table| table.is_base_table()) else {
        let hint = nearest(root, catalogue.names.iter().map(String::as_str))
            .map(|name| format!(": did you mean {name}?"))
            .unwrap_or_default();
        return Err(Error::Request(format!("the source's schema {} has no table {root}{hint}", catalogue.schema)));
    };
    match immovable(table) {
        Some(why) => Err(Error::Request(format!("{why}, so it cannot be a root until that is changed"))),
        None => Ok(key_of(table).cloned().unwrap_or_default()),
    }
}

/// A link for each constraint that points at the table.
async fn declared(catalogue: &mut Catalogue, parent: &str) -> mysql::Result<Vec<Link>> {
    let mut keys = catalogue.constraints_into(parent);
    // Some schemas state a constraint twice.
    keys.sort_by(|a, b| (&a.table, &a.columns).cmp(&(&b.table, &b.columns)));
    keys.dedup_by(|a, b| {
        (&a.table, &a.columns, &a.referenced_columns) == (&b.table, &b.columns, &b.referenced_columns)
    });
    catalogue.load(keys.iter().map(|key| &key.table)).await?;
    let parent_key = catalogue.table(parent).and_then(key_of);
    let link = |key: &schema::ForeignKey, child: &Table| {
        let mut link = Link::new(child, key.columns.clone(), Backing::Constraint);
        link.references = (parent_key != Some(&key.referenced_columns)).then(|| key.referenced_columns.clone());
        let all = catalogue.constraints_of(&child.name);
        let doubt = ownership::doubt(&catalogue.naming, child, key, all);
        if let Some(why) = immovable(child).or(doubt).or_else(|| ownership::not_unique(catalogue.table(parent)?, key)) {
            link.block(why);
        } else if let others @ [_, ..] = ownership::shared_with(child, key, all).as_slice() {
            link.remarks.push(format!("these rows also belong to {}", others.iter().join(" and ")));
        }
        link
    };
    Ok(keys.iter().filter_map(|key| Some(link(key, catalogue.table(&key.table)?))).collect())
}
