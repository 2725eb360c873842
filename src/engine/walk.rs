//! Follows the relations from a batch's roots, parents first, and finds each row of their families once.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use itertools::Itertools;

use super::Setback;
use super::selection::Selection;
use super::session::Session;
use super::shape::Shape;
use crate::config::Action;
use crate::graph::{ROOT, TableId};

use crate::row::{KeySet, Lock, Lookup, Projection, Ranges, Reader, Tuples, values};

/// The rows that a walk has found.
pub struct Harvest {
    /// By table. The root table's start with the batch's roots.
    pub keys: Vec<KeySet>,
    /// How many of the batch's roots matched.
    pub roots: usize,
    /// By link: the values through which children refer to these rows.
    pub links: Vec<KeySet>,
    /// By table. Zero where the walk read only keys.
    pub bytes: Vec<u64>,
}

impl Harvest {
    pub fn rows(&self) -> usize {
        self.keys.iter().map(|keys| keys.len()).sum()
    }

    pub fn root_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.keys[ROOT].range(0..self.roots)
    }
}

/// Rows that a walk is to take as gone, although they are there. It keeps only hashes of their keys.
#[derive(Default)]
pub struct Absent {
    rows: HashMap<TableId, HashSet<u64>>,
    hasher: RandomState,
}

impl Absent {
    pub fn insert(&mut self, table: TableId, key: &[u8]) {
        self.rows.entry(table).or_default().insert(self.hasher.hash_one(key));
    }

    pub fn contains(&self, table: TableId, key: &[u8]) -> bool {
        self.rows.get(&table).is_some_and(|rows| rows.contains(&self.hasher.hash_one(key)))
    }

    /// What stands for a key here.
    pub fn token(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    pub fn has_token(&self, table: TableId, token: u64) -> bool {
        self.rows.get(&table).is_some_and(|rows| rows.contains(&token))
    }

    /// Takes a batch as deleted, in the tables where another batch could tell.
    pub fn add(&mut self, shape: &Shape, harvest: &Harvest) {
        for table in shape.graph.copy_order().filter(|&table| shape.is_shared(table)) {
            harvest.keys[table].iter().for_each(|key| self.insert(table, key));
        }
    }
}

/// How a walk reads.
#[derive(Clone, Copy)]
pub struct Manner<'a> {
    pub shape: &'a Shape,
    pub selection: &'a Selection,
    pub lock: Lock,
    pub projection: Projection,
    pub most_rows: usize,
    pub is_absent: &'a dyn Fn(TableId, &[u8]) -> bool,
}

pub struct Walk<'a> {
    manner: Manner<'a>,
    pub harvest: Harvest,
    reading: Option<(TableId, Reader<'a>)>,
    /// The roots that were asked for, until they have been read.
    asked: Option<KeySet>,
    /// By step, and by link: how many of the link's values have been followed, and guarded.
    followed: Vec<usize>,
    guarded: Vec<usize>,
    /// Whether it reads the side that rows are copied to.
    among_copies: bool,
}

impl<'a> Walk<'a> {
    pub async fn start(session: &mut Session, manner: Manner<'a>, roots: &Tuples) -> Result<Self, Setback> {
        let Manner { shape, selection, lock, projection, .. } = manner;
        let root = shape.root();
        let lookup = selection.roots(session, root.from.access.by_key(projection, lock), roots).await;
        let (lookup, keys) = lookup.map_err(|setback| setback.at(root.name()))?;
        let (reading, asked) = (Some((ROOT, lookup.read(keys))), Some(roots.iter().collect()));
        Ok(Self { reading, asked, ..Self::empty(manner) })
    }

    /// Finds what lies under some rows on the side that rows are copied to. Each needs at least its key and links.
    pub fn among_copies(manner: Manner<'a>, rows: impl Iterator<Item = (TableId, Tuples)>) -> Self {
        let mut walk = Self { among_copies: true, ..Self::empty(manner) };
        rows.for_each(|(table, rows)| drop(walk.absorb(table, rows)));
        walk.reading = walk.next_step();
        walk
    }

    fn empty(manner: Manner<'a>) -> Self {
        let (shape, tables) = (manner.shape, manner.shape.graph.tables.len());
        let (keys, links) = (vec![KeySet::default(); tables], vec![KeySet::default(); shape.links.len()]);
        Self {
            manner,
            harvest: Harvest { keys, roots: 0, links, bytes: vec![0; tables] },
            reading: None,
            asked: None,
            followed: vec![0; shape.steps.len()],
            guarded: vec![0; shape.links.len()],
            among_copies: false,
        }
    }

    /// The next rows that were not found before.
    pub async fn next(&mut self, session: &mut Session) -> Result<Option<(TableId, Tuples)>, Setback> {
        while let Some((table, reader)) = &mut self.reading {
            let (table, name) = (*table, self.manner.shape.members[table].name());
            let page = session.next_page(reader).await.map_err(|setback| setback.at(name))?;
            let to_come = reader.waiting();
            let Some(rows) = page else {
                self.guard(session).await?;
                (self.reading, self.asked) = (self.next_step(), None);
                continue;
            };
            // A statement that met its limit has rows that were not read, even if those that were are known ones.
            let cut_short = rows.len() + to_come > self.manner.most_rows;
            let rows = self.absorb(table, rows);
            if cut_short || self.harvest.rows() > self.manner.most_rows {
                return Err(Setback::Unfit(format!(
                    "its family has more than {} rows (max_family_rows)",
                    self.manner.most_rows
                )));
            }
            if !rows.is_empty() {
                return Ok(Some((table, rows)));
            }
        }
        Ok(None)
    }

    pub async fn finish(mut self, session: &mut Session) -> Result<Harvest, Setback> {
        while self.next(session).await?.is_some() {}
        Ok(self.harvest)
    }

    /// Steps stand in the order of their groups, so a group is exhausted before the next is begun.
    fn next_step(&mut self) -> Option<(TableId, Reader<'a>)> {
        let Manner { shape, lock, projection, most_rows, .. } = self.manner;
        shape.steps.iter().zip(&mut self.followed).find_map(|(step, followed)| {
            let values = &self.harvest.links[step.link];
            (step.edge.action == Action::Move && *followed < values.len()).then(|| {
                let parents = values.range(std::mem::replace(followed, values.len())..values.len()).collect();
                let children = if self.among_copies {
                    shape.copies_of_children(step)
                } else {
                    shape.children(step, projection, lock)
                };
                (step.edge.child, Lookup { limit: Some(most_rows.saturating_add(1)), ..children }.read(parents))
            })
        })
    }

    /// Notes the rows' keys and links, and gives back those that are new.
    fn absorb(&mut self, table: TableId, rows: Tuples) -> Tuples {
        let Manner { shape, projection, is_absent, .. } = self.manner;
        let (layout, harvest) = (&shape.members[&table].layout, &mut self.harvest);
        let links: Vec<_> = shape.links.iter().enumerate().filter(|(_, link)| link.table == table).collect();
        let (mut new, mut link_value) = (Vec::with_capacity(rows.len()), Tuples::default());
        for row in rows.iter() {
            let key = layout.key(row);
            // A collation can let another spelling of a root's key answer for it. That is not the root that was recorded.
            let stranger = self.asked.as_ref().is_some_and(|asked| !asked.contains(key));
            if stranger || is_absent(table, key) || !harvest.keys[table].insert(key) {
                continue;
            }
            new.push(row);
            harvest.bytes[table] += match projection {
                Projection::Links => 0,
                Projection::Sizes => {
                    values(row).last().flatten().and_then(|size| str::from_utf8(size).ok()?.parse().ok()).unwrap_or(0)
                }
                Projection::Rows => row.len() as u64,
            };
            for &(place, link) in &links {
                link_value.clear();
                if link_value.push_projection(row, &link.fields) {
                    harvest.links[place].insert(link_value.get(0));
                }
            }
        }
        if self.asked.is_some() {
            harvest.roots = harvest.keys[ROOT].len();
        }
        if new.len() == rows.len() { rows } else { new.into_iter().collect() }
    }

    /// Locks the new parents through each index in which a constraint may look for them, before their children are read.
    async fn guard(&mut self, session: &mut Session) -> Result<(), Setback> {
        let shape = self.manner.shape;
        for ((link, values), guarded) in shape.links.iter().zip(&self.harvest.links).zip(&mut self.guarded) {
            if link.guards.is_empty() || self.manner.lock == Lock::None {
                continue;
            }
            let parent = &shape.members[&link.table];
            let fields: Vec<_> = link.fields.iter().map(|&place| parent.layout.fields[place].clone()).collect();
            let new = values.range(std::mem::replace(guarded, values.len())..values.len());
            let conditions = parent.from.access.matcher(&fields, Ranges::Never).conditions(new);
            let statements = link.guards.iter().cartesian_product(&conditions).map(|(index, keys)| {
                let rows = parent.from.access.rows_through(index, &fields, &keys.sql, None, Lock::Update);
                format!("SELECT COUNT(*) FROM {rows} FOR UPDATE")
            });
            session.for_each(statements, |_| Ok(())).await.map_err(|setback| setback.at(parent.name()))?;
        }
        Ok(())
    }
}
