//! Where each row has one way to one root and nothing blocks, the server counts the families with joins, and no
//! child's key has to travel.

use std::cell::RefCell;

use futures_util::future::try_join_all;
use itertools::Itertools;

use super::Setback;
use super::session::Session;
use super::shape::{Shape, Step, match_condition};
use crate::config::Mode;
use crate::graph::{ROOT, TableId};
use crate::mysql::{TextRow, ident};
use crate::row::{Field, KeySet, Matcher, Ranges, Tuples, Zone};
use crate::schema::Kind;

/// A server joins at most 61 tables.
const DEEPEST: usize = 60;
/// What a branch calls its own table.
pub const LEAF: &str = "t0.";

pub struct Tree<'a> {
    shape: &'a Shape,
    branches: Vec<Branch<'a>>,
}

/// The way from the roots to one table.
struct Branch<'a> {
    table: TableId,
    /// The tables, joined.
    from: String,
    /// The columns of the first table that hold a root's key, and that table's qualifier.
    root_key: &'a [Field],
    first: String,
    /// What completes the first table's link.
    and: String,
}

pub struct Tally {
    /// By table.
    pub rows: Vec<u64>,
    pub bytes: Vec<u64>,
    /// In the order of the roots.
    pub family_sizes: Vec<usize>,
}

impl<'a> Tree<'a> {
    pub fn of(shape: &'a Shape) -> Option<Self> {
        // Without an index, a join would scan the child once for each parent.
        let is_indexed = shape.steps.iter().all(|step| step.index.is_some());
        if shape.mode == Mode::Restore || shape.needs_survey() || shape.has_shared_rows() || !is_indexed {
            return None;
        }
        let branches = shape.graph.copy_order().map(|table| Branch::to(shape, table)).collect::<Option<_>>()?;
        Some(Self { shape, branches })
    }

    /// The sessions share the tables between them.
    pub async fn tally(
        &self,
        sessions: impl Iterator<Item = &mut Session>,
        roots: &Tuples,
        with_bytes: bool,
    ) -> Result<Tally, Setback> {
        let zeros = vec![0; self.shape.graph.tables.len()];
        let mut tally = Tally { rows: zeros.clone(), bytes: zeros, family_sizes: vec![1; roots.len()] };
        tally.rows[ROOT] = roots.len() as u64;
        let (tally, roots) = (RefCell::new(tally), roots.iter().collect::<KeySet>());
        // The deepest first, since they take longest.
        let branches = RefCell::new(self.branches.iter().rev().filter(|branch| with_bytes || branch.table != ROOT));
        let next = || branches.borrow_mut().next();
        let lane = async |session: &mut Session| {
            while let Some(branch) = next() {
                self.tally_branch(session, branch, &roots, with_bytes, &tally).await?;
            }
            Ok::<_, Setback>(())
        };
        try_join_all(sessions.map(|session| lane(session))).await?;
        Ok(tally.into_inner())
    }

    async fn tally_branch(
        &self,
        session: &mut Session,
        branch: &Branch<'_>,
        roots: &KeySet,
        with_bytes: bool,
        tally: &RefCell<Tally>,
    ) -> Result<(), Setback> {
        let (table, root) = (branch.table, &self.shape.root().from.access);
        let (layout, mut key) = (&self.shape.members[&table].layout, Tuples::default());
        let size = if with_bytes { layout.fields.iter().map(|field| field.size(LEAF)).join(" + ") } else { "0".into() };
        let (mut columns, mut rest) = (format!("IFNULL(SUM({size}), 0)"), String::new());
        if table != ROOT {
            let selected = branch.root_key.iter().map(|field| field.select(&branch.first, Zone::Utc)).join(", ");
            let grouped = root.key_order.iter().map(|&place| branch.root_key[place].column(&branch.first)).join(", ");
            (columns, rest) = (format!("{columns}, COUNT(*), {selected}"), format!(" GROUP BY {grouped}"));
        }
        let each = |answer: &TextRow| {
            let mut tally = tally.borrow_mut();
            tally.bytes[table] += answer.parse::<u64>(0)?;
            if table != ROOT {
                let rows: usize = answer.parse(1)?;
                key.clear();
                root.push_key(answer, 2, &mut key)?;
                tally.rows[table] += rows as u64;
                roots.place(key.get(0)).inspect(|&place| tally.family_sizes[place] += rows);
            }
            Ok(())
        };
        let statements = self.statements(branch, roots, &columns, &rest);
        session.for_each(statements, each).await.map_err(|setback| setback.at(&layout.table))
    }

    /// The keys of those of the families' rows in one table that meet a condition on [`LEAF`].
    pub async fn keys(
        &self,
        session: &mut Session,
        roots: &Tuples,
        table: TableId,
        and: &str,
    ) -> Result<KeySet, Setback> {
        let (access, mut keys) = (&self.shape.members[&table].from.access, Tuples::default());
        let (columns, rest) = (access.select_key(LEAF, Zone::Utc), format!(" AND {and}"));
        let branches = self.branches.iter().filter(|branch| branch.table == table);
        let statements = branches.flat_map(|branch| self.statements(branch, roots, &columns, &rest));
        let asked = session.for_each(statements, |answer| access.push_key(answer, 0, &mut keys)).await;
        asked.map(|()| keys.iter().collect()).map_err(|setback| setback.at(&access.layout.table))
    }

    fn statements(&self, branch: &Branch, roots: &Tuples, columns: &str, rest: &str) -> impl Iterator<Item = String> {
        let matcher = self.shape.root().from.access.matcher(branch.root_key, Ranges::Exact);
        let conditions = Matcher { qualifier: &branch.first, ..matcher }.conditions(roots.iter());
        conditions
            .into_iter()
            .map(move |keys| format!("SELECT {columns} FROM {} WHERE {}{}{rest}", branch.from, keys.sql, branch.and))
    }
}

impl<'a> Branch<'a> {
    /// A table's alias is `t` and its height above the branch's own table.
    fn to(shape: &'a Shape, table: TableId) -> Option<Self> {
        let into = |table| shape.steps.iter().find(|step| step.edge.child == table);
        let mut path: Vec<&Step> = std::iter::successors(into(table), |step| into(step.edge.parent)).collect();
        let placed = |table: TableId, height: usize, index: &str| {
            format!("{} t{height} FORCE INDEX ({})", ident(shape.members[&table].name()), ident(index))
        };
        let (root, key) = (&shape.root().from.access, shape.root().layout.key_fields());
        // No collation lets an integer be spelled in two ways, so the root's own children can tell whose they are.
        let holds_key = |step: &mut &Step| {
            matches!(key, [field] if field.kind == Kind::Integer)
                && shape.links[step.link].fields == [0]
                && shape.members[&step.edge.child].from.table.column(&step.by[0].name).and_then(|column| column.kind())
                    == Some(Kind::Integer)
        };
        let top = path.pop_if(holds_key);
        let first = format!("t{}.", path.len());
        let (mut from, root_key, and) = match top {
            Some(step) => (
                placed(step.edge.child, path.len(), step.index.as_ref()?),
                &*step.by,
                match_condition(&step.edge, &first),
            ),
            None => (placed(ROOT, path.len(), &root.key_index), key, None),
        };
        for (height, step) in path.iter().enumerate().rev() {
            let on = step.link_condition(&format!("t{}.", height + 1), &format!("t{height}."));
            from += &format!(" STRAIGHT_JOIN {} ON {on}", placed(step.edge.child, height, step.index.as_ref()?));
        }
        let and = and.map(|condition| format!(" AND {condition}")).unwrap_or_default();
        (path.len() <= DEEPEST).then_some(Self { table, from, root_key, first, and })
    }
}
