//! Examines a batch's keys and links before any row is copied. This is needed if a root may have to be skipped, or if
//! the tables form a cycle, so that the copy order depends on which rows refer to which.

use std::collections::BTreeMap;

use super::WalkOptions;
use super::row_graph::{Row, RowGraph, heights};
use super::skip_cause::{BREAK_THE_CYCLE, SkipCause, blocked_reason, cycle_reason, parent_archived_reason};
use crate::config::Action;
use crate::error::{BatchError, SkippedRoot};
use crate::graph::{ROOT, TableId};
use crate::row::{Lock, Projection, Tuples};
use crate::session::Session;
use crate::store::Note;
use crate::tables::joins::{self, End};
use crate::tables::{DiscoveredRows, ResolvedJob, Step};

/// Rows of one table, none of which refers to another.
pub struct Layer {
    pub table: TableId,
    /// Indexes into the table's discovered rows. `None` means all of them.
    indexes: Option<Vec<u32>>,
}

impl Layer {
    pub fn keys<'a>(&'a self, discovered: &'a DiscoveredRows) -> impl Iterator<Item = &'a [u8]> {
        let keys = &discovered.keys[self.table];
        let count = self.indexes.as_ref().map_or(keys.len(), Vec::len);
        (0..count).map(move |n| keys.get(self.indexes.as_ref().map_or(n, |indexes| indexes[n] as usize)))
    }
}

/// The rows of a batch, all of which can be moved, with the order in which to copy them.
pub struct OrderedRows {
    pub discovered: DiscoveredRows,
    /// The layers are in copy order, parents first. They are deleted in the reverse order.
    pub layers: Vec<Layer>,
    /// The number of rows in each root's family. It is always filled if the walk read sizes, and may be empty
    /// otherwise.
    pub family_sizes: Vec<usize>,
}

/// A row that cannot be moved, so that every root it belongs to must be skipped.
pub struct StuckRow<'a> {
    pub table: TableId,
    /// Its index among the table's discovered rows.
    pub index: usize,
    pub cause: SkipCause<'a>,
}

/// The rows of a batch's families, before it is known which of them can be moved.
pub struct Discovery<'a> {
    pub discovered: DiscoveredRows,
    pub stuck: Vec<StuckRow<'a>>,
    refusals: Vec<RefusedRow>,
    /// Whether the links between the rows must be read even if no row is stuck.
    pub needs_row_links: bool,
    /// Which end of a blocking relation cannot move without the other. A parent cannot leave the source before its
    /// children, and a child cannot go back before its parent.
    pub waiting_end: End,
    /// What to advise if a root is skipped because of a cycle of references.
    pub cycle_remedy: &'static str,
    /// Notes to add to the run's report once these rows have been moved.
    pub notes: Vec<Note>,
    /// Archived rows that a restore must keep as older versions when it removes them.
    pub kept_as_versions: Vec<(TableId, Tuples)>,
}

/// A row that failed a check, so that every root it belongs to must be skipped.
pub struct RefusedRow {
    pub table: TableId,
    /// Its index among the table's discovered rows.
    pub index: usize,
    pub reason: String,
}

impl OrderedRows {
    /// Uses one layer for each table. This is enough if the tables do not form a cycle.
    pub fn by_table(resolved: &ResolvedJob, discovered: DiscoveredRows) -> Self {
        let layers = resolved.graph.copy_order().map(|table| Layer { table, indexes: None }).collect();
        Self { discovered, layers, family_sizes: Vec::new() }
    }

    /// Returns a function that reads the full rows one page at a time, parents first.
    pub fn rows(
        &self,
        resolved: &ResolvedJob,
    ) -> impl AsyncFnMut(&mut Session) -> Result<Option<(TableId, Tuples)>, BatchError> {
        let read = |layer: &Layer| {
            let lookup = resolved.tables[&layer.table].from.access.by_key(Projection::Rows, Lock::None);
            (layer.table, lookup.read(layer.keys(&self.discovered).collect()))
        };
        let mut readers = self.layers.iter().map(read).peekable();
        async move |session| {
            while let Some((table, reader)) = readers.peek_mut() {
                match session.next_page(reader).await? {
                    Some(rows) => return Ok(Some((*table, rows))),
                    None => readers.next(),
                };
            }
            Ok(None)
        }
    }
}

impl<'a> Discovery<'a> {
    pub fn new(resolved: &ResolvedJob, discovered: DiscoveredRows) -> Self {
        let (stuck, refusals, notes, kept_as_versions) = Default::default();
        let needs_row_links = resolved.needs_row_links();
        let (waiting_end, cycle_remedy) = (End::Parent, BREAK_THE_CYCLE);
        Self { discovered, stuck, refusals, needs_row_links, waiting_end, cycle_remedy, notes, kept_as_versions }
    }

    /// Marks rows as refused. If a family has several, its root is skipped with the reason of the first.
    pub fn refuse(&mut self, refusals: Vec<RefusedRow>) {
        self.refusals.extend(refusals);
    }

    /// Puts the rows in copy order. Fails with [`BatchError::Skip`] if any root must be skipped.
    pub async fn order(
        self,
        session: &mut Session,
        options: WalkOptions<'a>,
        max_family_rows: usize,
    ) -> Result<OrderedRows, BatchError> {
        let Self { discovered, mut stuck, refusals, needs_row_links, waiting_end, cycle_remedy, .. } = self;
        let resolved = options.resolved;
        stuck.extend(refusals.iter().enumerate().rev().map(|(n, row)| StuckRow {
            table: row.table,
            index: row.index,
            cause: SkipCause::Refused(n),
        }));
        let needs_sizes = discovered.rows() > max_family_rows || options.projection == Projection::Sizes;
        if !needs_sizes && !needs_row_links && stuck.is_empty() {
            return Ok(OrderedRows::by_table(resolved, discovered));
        }
        let mut links = RowLinks::new(&discovered, stuck);
        for step in &resolved.steps {
            links.read(session, options, step, waiting_end).await?;
        }
        let heights = links.heights();
        let mut row_graph = RowGraph::new(discovered.rows(), discovered.roots, &links.moving);
        let family_sizes = needs_sizes.then(|| row_graph.family_sizes());

        let too_large = family_sizes.iter().flatten().enumerate().filter(|&(_, &size)| size > max_family_rows);
        let mut skipped: Vec<SkippedRoot> = too_large
            .map(|(root, _)| SkippedRoot::too_large(discovered.keys[ROOT].get(root), max_family_rows))
            .collect();
        if skipped.is_empty() {
            let causes = row_graph.skipped_roots(std::mem::take(&mut links.stuck), &links.blocking);
            skipped.extend(causes.into_iter().map(|(root, cause)| {
                let (reason, transient) = match cause {
                    SkipCause::Blocked(step) => (blocked_reason(resolved, step), true),
                    SkipCause::ParentArchived(step) => (parent_archived_reason(resolved, step), true),
                    SkipCause::Cycle(step) => (cycle_reason(resolved, step, cycle_remedy), false),
                    SkipCause::Refused(index) => (refusals[index].reason.clone(), false),
                };
                SkippedRoot { key: discovered.keys[ROOT].get(root as usize).to_vec(), reason, transient }
            }));
        }
        if !skipped.is_empty() {
            return Err(BatchError::Skip(skipped));
        }
        let layers = links.layers(resolved, &heights);
        Ok(OrderedRows { discovered, layers, family_sizes: family_sizes.unwrap_or_default() })
    }
}

/// The links between a batch's discovered rows. The rows of all tables are numbered in one sequence.
struct RowLinks<'a, 'h> {
    discovered: &'h DiscoveredRows,
    /// The number of each table's first row in that sequence.
    offsets: Vec<usize>,
    /// The (parent, child) links of relations with `action: move`.
    moving: Vec<(Row, Row)>,
    /// Each entry has a row, a row that cannot be moved without it, and the cause to report for that.
    blocking: Vec<(Row, Row, SkipCause<'a>)>,
    /// The (parent, child) links within groups of tables that form a cycle.
    ordering: Vec<(Row, Row)>,
    /// Each step that was read, with the index in `ordering` at which its links end.
    ordering_steps: Vec<(&'a Step, usize)>,
    stuck: Vec<(Row, SkipCause<'a>)>,
}

impl<'a, 'h> RowLinks<'a, 'h> {
    fn new(discovered: &'h DiscoveredRows, stuck: Vec<StuckRow<'a>>) -> Self {
        let offsets: Vec<usize> =
            discovered.keys.iter().scan(0, |next, keys| Some(std::mem::replace(next, *next + keys.len()))).collect();
        let stuck = stuck
            .into_iter()
            .map(|StuckRow { table, index, cause }| ((offsets[table] + index) as Row, cause))
            .collect();
        Self { discovered, offsets, moving: vec![], blocking: vec![], ordering: vec![], ordering_steps: vec![], stuck }
    }

    fn row(&self, table: TableId, key: &[u8]) -> Option<Row> {
        self.discovered.keys[table].index_of(key).map(|index| (self.offsets[table] + index) as Row)
    }

    async fn read(
        &mut self,
        session: &mut Session,
        options: WalkOptions<'_>,
        step: &'a Step,
        waiting_end: End,
    ) -> Result<(), BatchError> {
        let (resolved, edge) = (options.resolved, &step.edge);
        let parents = &self.discovered.keys[edge.parent];
        if !resolved.graph.tables[edge.child].moves {
            for key in joins::with_children(session, resolved, step, parents).await?.iter() {
                self.stuck.extend(self.row(edge.parent, key).map(|row| (row, SkipCause::Blocked(step))));
            }
            return Ok(());
        }
        let affects_order = resolved
            .graph
            .groups
            .iter()
            .any(|group| group.tables.contains(&edge.parent) && group.tables.contains(&edge.child));
        let each = |parent: &[u8], child_key: &[u8]| {
            let Some(parent) = self.row(edge.parent, parent) else { return };
            let Some(child) = self.row(edge.child, child_key) else {
                let blocks = edge.action == Action::Block
                    && waiting_end == End::Parent
                    && !options.is_absent(edge.child, child_key);
                if blocks && self.stuck.last().is_none_or(|&(last, _)| last != parent) {
                    self.stuck.push((parent, SkipCause::Blocked(step)));
                }
                return;
            };
            match edge.action {
                Action::Move => self.moving.push((parent, child)),
                Action::Block if waiting_end == End::Child => {
                    self.blocking.push((parent, child, SkipCause::ParentArchived(step)))
                }
                Action::Block => self.blocking.push((child, parent, SkipCause::Blocked(step))),
            }
            if affects_order && (parent != child || step.restricts) {
                self.ordering.push((parent, child));
            }
        };
        joins::pairs(session, resolved, step, End::Parent, parents, each).await?;
        self.ordering_steps.push((step, self.ordering.len()));
        Ok(())
    }

    /// Computes each row's height. A row that has none because of a cycle is marked as stuck.
    fn heights(&mut self) -> Vec<Option<u32>> {
        let heights = heights(self.discovered.rows(), &self.ordering);
        // Only the child end of a link is marked. A parent that the cycle blocks is skipped later, by the rule for
        // blocking links, if the cycle is skipped.
        let mut start = 0;
        for &(step, end) in &self.ordering_steps {
            let unordered = self.ordering[start..end].iter().filter(|&&(_, child)| heights[child as usize].is_none());
            self.stuck.extend(unordered.map(|&(_, child)| (child, SkipCause::Cycle(step))));
            start = end;
        }
        heights
    }

    fn layers(&self, resolved: &ResolvedJob, heights: &[Option<u32>]) -> Vec<Layer> {
        let mut layers = Vec::new();
        for group in &resolved.graph.groups {
            if !group.cyclic {
                layers.extend(group.tables.iter().map(|&table| Layer { table, indexes: None }));
                continue;
            }
            let mut by_height: BTreeMap<(Option<u32>, TableId), Vec<u32>> = BTreeMap::new();
            for &table in &group.tables {
                for index in 0..self.discovered.keys[table].len() {
                    by_height.entry((heights[self.offsets[table] + index], table)).or_default().push(index as u32);
                }
            }
            layers.extend(
                by_height.into_iter().rev().map(|((_, table), indexes)| Layer { table, indexes: Some(indexes) }),
            );
        }
        layers
    }
}
