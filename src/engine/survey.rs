//! Looks at a batch's keys and links before any row is copied. That is needed where a root may have to stay, or where
//! only the rows' real links give an order.

use std::collections::BTreeMap;

use super::joins::{self, End};
use super::lineage::{Lineage, Row, heights};
use super::session::Session;
use super::shape::{Shape, Step};
use super::walk::{Harvest, Manner, Walk};
use super::{Hold, Setback, returning};
use crate::config::{Action, Mode};
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Lock, Projection, Tuples};
use crate::store::history::History;

/// Rows of one table, none of which refers to another.
pub struct Layer {
    pub table: TableId,
    /// Places in the harvest. `None` for all the table's rows.
    places: Option<Vec<u32>>,
}

impl Layer {
    pub fn keys<'a>(&'a self, harvest: &'a Harvest) -> impl Iterator<Item = &'a [u8]> {
        let keys = &harvest.keys[self.table];
        let count = self.places.as_ref().map_or(keys.len(), Vec::len);
        (0..count).map(move |n| keys.get(self.places.as_ref().map_or(n, |places| places[n] as usize)))
    }
}

pub struct Survey {
    pub harvest: Harvest,
    /// Parents first.
    pub layers: Vec<Layer>,
    /// In the order of the roots. Always there if the walk read sizes.
    pub family_sizes: Vec<usize>,
}

/// A row that cannot go: its table, its place in the harvest, and why.
pub type Stuck<'a> = (TableId, usize, Cause<'a>);

#[derive(Clone, Copy)]
pub enum Cause<'a> {
    Blocked(&'a Step),
    ParentArchived(&'a Step),
    Cycle(&'a Step),
    /// The place of its reason in [`Discovery::refusals`].
    Refused(usize),
}

/// The rows of a batch's families, before it is known which of them can go.
pub struct Discovery<'a> {
    pub harvest: Harvest,
    stuck: Vec<Stuck<'a>>,
    refusals: Vec<Refusal>,
}

/// A row that keeps its family from going.
pub struct Refusal {
    pub table: TableId,
    /// In the harvest.
    pub place: usize,
    pub reason: String,
}

impl Shape {
    pub fn needs_survey(&self) -> bool {
        self.has_cycles()
            || self.has_blockers()
            || !self.claims.is_empty()
            || (self.mode == Mode::Restore && self.has_shared_rows())
    }

    pub fn has_shared_rows(&self) -> bool {
        self.graph.copy_order().any(|table| self.is_shared(table))
    }
}

impl Survey {
    /// For a graph whose tables give the order by themselves.
    pub fn by_table(shape: &Shape, harvest: Harvest) -> Self {
        let layers = shape.graph.copy_order().map(|table| Layer { table, places: None }).collect();
        Self { harvest, layers, family_sizes: Vec::new() }
    }

    /// Reads the rows themselves, a page at a time, parents first.
    pub fn rows(&self, shape: &Shape) -> impl AsyncFnMut(&mut Session) -> Result<Option<(TableId, Tuples)>, Setback> {
        let read = |layer: &Layer| {
            let lookup = shape.members[&layer.table].from.access.by_key(Projection::Rows, Lock::None);
            (layer.table, lookup.read(layer.keys(&self.harvest).collect()))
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
    /// Without `target`, a restore also counts the rows that wait for another job's.
    pub async fn walk(
        session: &mut Session,
        target: Option<&mut Session>,
        history: Option<&History>,
        manner: Manner<'a>,
        roots: &Tuples,
    ) -> Result<Self, Setback> {
        let (harvest, stuck) = match manner.shape.mode {
            Mode::Restore => returning::walk(session, target, history, manner, roots).await?,
            _ => {
                hold_blocked_roots(session, manner, roots).await?;
                (Walk::start(session, manner, roots).await?.finish(session).await?, Vec::new())
            }
        };
        Ok(Self { harvest, stuck, refusals: Vec::new() })
    }

    /// A root is given the first of its family's reasons.
    pub fn refuse(&mut self, refusals: Vec<Refusal>) {
        self.refusals.extend(refusals);
    }

    /// Fails with [`Setback::Holds`] if any root must stay.
    pub async fn survey(
        self,
        session: &mut Session,
        manner: Manner<'a>,
        most_in_a_family: usize,
    ) -> Result<Survey, Setback> {
        let (Self { harvest, mut stuck, refusals }, shape) = (self, manner.shape);
        stuck.extend(refusals.iter().enumerate().rev().map(|(n, row)| (row.table, row.place, Cause::Refused(n))));
        let with_sizes = harvest.rows() > most_in_a_family || manner.projection == Projection::Sizes;
        if !with_sizes && !shape.needs_survey() && stuck.is_empty() {
            return Ok(Survey::by_table(shape, harvest));
        }
        let mut links = Links::new(&harvest, stuck);
        for step in &shape.steps {
            links.read(session, manner, step).await?;
        }
        let heights = links.order();
        let mut lineage = Lineage::new(harvest.rows(), harvest.roots, &links.belonging);
        let family_sizes = with_sizes.then(|| lineage.family_sizes());

        let hold =
            |root: usize, reason, transient| Hold { key: harvest.keys[ROOT].get(root).to_vec(), reason, transient };
        let too_large = family_sizes.iter().flatten().enumerate().filter(|&(_, &size)| size > most_in_a_family);
        let mut holds: Vec<Hold> =
            too_large.map(|(root, _)| Hold::too_large(harvest.keys[ROOT].get(root), most_in_a_family)).collect();
        if holds.is_empty() {
            let held = lineage.held(std::mem::take(&mut links.stuck), &links.blocking);
            holds.extend(held.into_iter().map(|(root, cause)| {
                hold(
                    root as usize,
                    cause.describe(shape, &refusals),
                    !matches!(cause, Cause::Cycle(_) | Cause::Refused(_)),
                )
            }));
        }
        if !holds.is_empty() {
            return Err(Setback::Holds(holds));
        }
        let layers = links.layers(shape, &heights);
        Ok(Survey { harvest, layers, family_sizes: family_sizes.unwrap_or_default() })
    }
}

impl Cause<'_> {
    fn describe(self, shape: &Shape, refusals: &[Refusal]) -> String {
        match self {
            Self::Refused(place) => refusals[place].reason.clone(),
            Self::Blocked(step) => {
                format!("a row that stays refers to its family through {}", shape.graph.describe(&step.edge))
            }
            Self::ParentArchived(step) => {
                format!(
                    "its family refers to a row that is still in the archive, through {}",
                    shape.graph.describe(&step.edge)
                )
            }
            Self::Cycle(step) => {
                format!("its rows refer to each other in a cycle, through {}", shape.graph.describe(&step.edge))
            }
        }
    }
}

/// Where a table that never moves blocks the root table itself, a look before the walk spares the batch a walk in vain.
async fn hold_blocked_roots(session: &mut Session, manner: Manner<'_>, roots: &Tuples) -> Result<(), Setback> {
    let Manner { shape, selection, is_absent, .. } = manner;
    let (mut held, mut holds) = (KeySet::default(), Vec::new());
    for step in shape.steps.iter().filter(|step| step.edge.parent == ROOT && !shape.graph.tables[step.edge.child].moves)
    {
        // A collation can let another spelling answer for a root, so only the keys that were asked for count.
        let found: KeySet = joins::with_children(session, shape, step, roots).await?.iter().collect();
        let blocked = roots.iter().filter(|key| found.contains(key)).collect();
        let blocked = selection.matching(session, &shape.root().from.access, &blocked).await?;
        let new = blocked.iter().filter(|key| !is_absent(ROOT, key) && held.insert(key));
        holds.extend(new.map(|key| Hold {
            key: key.to_vec(),
            reason: Cause::Blocked(step).describe(shape, &[]),
            transient: true,
        }));
    }
    if holds.is_empty() { Ok(()) } else { Err(Setback::Holds(holds)) }
}

/// The links between a harvest's rows.
struct Links<'a, 'h> {
    harvest: &'h Harvest,
    /// By table: the number of its first row.
    firsts: Vec<usize>,
    belonging: Vec<(Row, Row)>,
    blocking: Vec<(Row, Row, Cause<'a>)>,
    /// The links within cyclic groups, and for each of their steps where its links end.
    ordering: Vec<(Row, Row)>,
    ordering_steps: Vec<(&'a Step, usize)>,
    stuck: Vec<(Row, Cause<'a>)>,
}

impl<'a, 'h> Links<'a, 'h> {
    fn new(harvest: &'h Harvest, stuck: Vec<Stuck<'a>>) -> Self {
        let firsts: Vec<usize> =
            harvest.keys.iter().scan(0, |next, keys| Some(std::mem::replace(next, *next + keys.len()))).collect();
        let stuck = stuck.into_iter().map(|(table, place, cause)| ((firsts[table] + place) as Row, cause)).collect();
        Self { harvest, firsts, belonging: vec![], blocking: vec![], ordering: vec![], ordering_steps: vec![], stuck }
    }

    fn row(&self, table: TableId, key: &[u8]) -> Option<Row> {
        self.harvest.keys[table].place(key).map(|place| (self.firsts[table] + place) as Row)
    }

    async fn read(&mut self, session: &mut Session, manner: Manner<'_>, step: &'a Step) -> Result<(), Setback> {
        let (shape, edge) = (manner.shape, &step.edge);
        let parents = &self.harvest.keys[edge.parent];
        if !shape.graph.tables[edge.child].moves {
            for key in joins::with_children(session, shape, step, parents).await?.iter() {
                self.stuck.extend(self.row(edge.parent, key).map(|row| (row, Cause::Blocked(step))));
            }
            return Ok(());
        }
        let orders = shape
            .graph
            .groups
            .iter()
            .any(|group| group.tables.contains(&edge.parent) && group.tables.contains(&edge.child));
        let each = |parent: &[u8], child_key: &[u8]| {
            let Some(parent) = self.row(edge.parent, parent) else { return };
            let Some(child) = self.row(edge.child, child_key) else {
                let blocks = edge.action == Action::Block
                    && shape.mode != Mode::Restore
                    && !(manner.is_absent)(edge.child, child_key);
                if blocks && self.stuck.last().is_none_or(|&(last, _)| last != parent) {
                    self.stuck.push((parent, Cause::Blocked(step)));
                }
                return;
            };
            match edge.action {
                Action::Move => self.belonging.push((parent, child)),
                Action::Block if shape.mode == Mode::Restore => {
                    self.blocking.push((parent, child, Cause::ParentArchived(step)))
                }
                Action::Block => self.blocking.push((child, parent, Cause::Blocked(step))),
            }
            if orders && (parent != child || step.restricts) {
                self.ordering.push((parent, child));
            }
        };
        joins::pairs(session, shape, step, (End::Parent, parents), each).await?;
        self.ordering_steps.push((step, self.ordering.len()));
        Ok(())
    }

    /// The rows' heights. Those that have none become stuck.
    fn order(&mut self) -> Vec<Option<u32>> {
        let heights = heights(self.harvest.rows(), &self.ordering);
        // A row that merely blocks from above a cycle is kept back by the rule on blockers, if the cycle stays.
        let mut start = 0;
        for &(step, end) in &self.ordering_steps {
            let unordered = self.ordering[start..end].iter().filter(|&&(_, child)| heights[child as usize].is_none());
            self.stuck.extend(unordered.map(|&(_, child)| (child, Cause::Cycle(step))));
            start = end;
        }
        heights
    }

    fn layers(&self, shape: &Shape, heights: &[Option<u32>]) -> Vec<Layer> {
        let mut layers = Vec::new();
        for group in &shape.graph.groups {
            if !group.cyclic {
                layers.extend(group.tables.iter().map(|&table| Layer { table, places: None }));
                continue;
            }
            let mut by_height: BTreeMap<(Option<u32>, TableId), Vec<u32>> = BTreeMap::new();
            for &table in &group.tables {
                for place in 0..self.harvest.keys[table].len() {
                    by_height.entry((heights[self.firsts[table] + place], table)).or_default().push(place as u32);
                }
            }
            layers
                .extend(by_height.into_iter().rev().map(|((_, table), places)| Layer { table, places: Some(places) }));
        }
        layers
    }
}
