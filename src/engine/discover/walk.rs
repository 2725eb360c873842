//! Follows the relations from a batch's roots, parents first, and finds every related row exactly once.

use itertools::Itertools;

use super::RootFilter;
use crate::error::{BatchError, SkippedRoot};
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Lock, Lookup, Projection, Ranges, Reader, Tuples, values};
use crate::session::Session;
use crate::tables::{AbsentRows, DiscoveredRows, Frontier, ResolvedJob};

/// What a walk reads, and how it locks.
#[derive(Clone, Copy)]
pub struct WalkOptions<'a> {
    pub resolved: &'a ResolvedJob,
    pub filter: &'a RootFilter,
    pub lock: Lock,
    pub projection: Projection,
    pub max_rows: usize,
    /// Rows that other batches have moved, or would have moved. The walk treats them as if they did not exist.
    pub absent: &'a AbsentRows,
    /// Additional rows that only this walk ignores.
    pub left_out: Option<&'a AbsentRows>,
}

impl WalkOptions<'_> {
    pub fn is_absent(&self, table: TableId, key: &[u8]) -> bool {
        self.absent.contains(table, key) || self.left_out.is_some_and(|rows| rows.contains(table, key))
    }
}

pub struct Walk<'a> {
    options: WalkOptions<'a>,
    pub discovered: DiscoveredRows,
    reading: Option<(TableId, Reader<'a>)>,
    /// The roots that were asked for, until they have been read.
    requested_roots: Option<KeySet>,
    frontier: Frontier,
    /// For each link, how many of its values have been locked through its guard indexes.
    guard_locked: Vec<usize>,
}

impl<'a> Walk<'a> {
    pub async fn start(session: &mut Session, options: WalkOptions<'a>, roots: &Tuples) -> Result<Self, BatchError> {
        let WalkOptions { resolved, filter, lock, projection, .. } = options;
        let root = resolved.root();
        let lookup = filter.root_lookup(session, root.from.access.by_key(projection, lock), roots).await;
        let (lookup, keys) = lookup.map_err(|error| error.at(root.name()))?;
        let (reading, requested_roots) = (Some((ROOT, lookup.read(keys))), Some(roots.iter().collect()));
        let (discovered, frontier) = (DiscoveredRows::new(resolved), Frontier::new(resolved));
        Ok(Self {
            options,
            discovered,
            reading,
            requested_roots,
            frontier,
            guard_locked: vec![0; resolved.links.len()],
        })
    }

    /// Returns the next page of rows that the walk has not seen before, or `None` when it is complete.
    pub async fn next(&mut self, session: &mut Session) -> Result<Option<(TableId, Tuples)>, BatchError> {
        while let Some((table, reader)) = &mut self.reading {
            let (table, name) = (*table, self.options.resolved.tables[table].name());
            let page = session.next_page(reader).await.map_err(|error| error.at(name))?;
            let unread = reader.waiting();
            let Some(rows) = page else {
                self.lock_guard_indexes(session).await?;
                (self.reading, self.requested_roots) = (self.next_step(), None);
                continue;
            };
            // A statement that reached its LIMIT may have left rows unread, even if all the rows it returned were
            // already known.
            let hit_limit = rows.len() + unread > self.options.max_rows;
            let rows = self.record_new_rows(table, rows);
            if hit_limit || self.discovered.rows() > self.options.max_rows {
                return Err(BatchError::CannotMove(SkippedRoot::too_large_reason(self.options.max_rows)));
            }
            if !rows.is_empty() {
                return Ok(Some((table, rows)));
            }
        }
        Ok(None)
    }

    pub async fn finish(mut self, session: &mut Session) -> Result<DiscoveredRows, BatchError> {
        while self.next(session).await?.is_some() {}
        Ok(self.discovered)
    }

    fn next_step(&mut self) -> Option<(TableId, Reader<'a>)> {
        let WalkOptions { resolved, lock, projection, max_rows, .. } = self.options;
        let (step, parents) = self.frontier.next(resolved, &self.discovered)?;
        let children = Lookup { limit: Some(max_rows.saturating_add(1)), ..resolved.children(step, projection, lock) };
        Some((step.edge.child, children.read(parents)))
    }

    /// Records the rows, and returns those that are new.
    fn record_new_rows(&mut self, table: TableId, rows: Tuples) -> Tuples {
        let Self { options, discovered, requested_roots, .. } = self;
        let layout = &options.resolved.tables[&table].layout;
        let is_wanted = |row: &&[u8]| {
            let key = layout.key(row);
            // Under some collations the server returns a row whose key is spelled differently, such as in another case.
            // That row is not the root that the batch recorded.
            requested_roots.as_ref().is_none_or(|requested_roots| requested_roots.contains(key))
                && !options.is_absent(table, key)
        };
        let new = discovered.add(options.resolved, table, rows.iter().filter(is_wanted));
        let size = |row: &&[u8]| match options.projection {
            Projection::Links => 0,
            Projection::Sizes => {
                values(row).last().flatten().and_then(|size| str::from_utf8(size).ok()?.parse().ok()).unwrap_or(0)
            }
            Projection::Rows => row.len() as u64,
        };
        discovered.bytes[table] += new.iter().map(size).sum::<u64>();
        if requested_roots.is_some() {
            discovered.roots = discovered.keys[ROOT].len();
        }
        if new.len() == rows.len() { rows } else { new.into_iter().collect() }
    }

    /// Locks the newly found parents through every index that a foreign key check may use to find them, so that no
    /// child can be added after their children are read.
    async fn lock_guard_indexes(&mut self, session: &mut Session) -> Result<(), BatchError> {
        let resolved = self.options.resolved;
        for ((link, values), guard_locked) in
            resolved.links.iter().zip(&self.discovered.links).zip(&mut self.guard_locked)
        {
            if link.guard_indexes.is_empty() || self.options.lock == Lock::None {
                continue;
            }
            let parent = &resolved.tables[&link.table];
            let fields: Vec<_> = link.fields.iter().map(|&field| parent.layout.fields[field].clone()).collect();
            let new = values.range(std::mem::replace(guard_locked, values.len())..values.len());
            let conditions = parent.from.access.matcher(&fields, Ranges::Never).conditions(new);
            let statements = link.guard_indexes.iter().cartesian_product(&conditions).map(|(index, keys)| {
                let rows = parent.from.access.table_and_condition(index, &fields, &keys.sql, None, Lock::Update);
                format!("SELECT COUNT(*) FROM {rows} FOR UPDATE")
            });
            session.for_each(statements, |_| Ok(())).await.map_err(|error| error.at(parent.name()))?;
        }
        Ok(())
    }
}
