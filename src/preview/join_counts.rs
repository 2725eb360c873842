//! Counts related rows with joins on the server, so that no child keys have to be transferred. This is possible if
//! every row belongs to exactly one root row through one path, and no relation has `action: block`.

use std::cell::RefCell;

use futures_util::future::try_join_all;
use itertools::Itertools;

use crate::error::BatchError;
use crate::graph::{ROOT, TableId};
use crate::mysql::{TextRow, ident};
use crate::row::{Field, KeySet, Matcher, Ranges, Tuples, Zone};
use crate::schema::Kind;
use crate::session::Session;
use crate::tables::{ResolvedJob, Step, match_condition};

/// A server joins at most 61 tables.
const MAX_DEPTH: usize = 60;
/// The qualifier of the table at the end of a branch.
pub const LEAF: &str = "t0.";

pub struct JoinCounter<'a> {
    resolved: &'a ResolvedJob,
    branches: Vec<Branch<'a>>,
}

/// The path of relations from the root table to one table.
struct Branch<'a> {
    table: TableId,
    /// The FROM clause that joins the tables of the path.
    from: String,
    /// The columns of the first table that contain the root key.
    root_key: &'a [Field],
    first_qualifier: String,
    /// The extra condition on the first table if its relation is polymorphic, starting with ` AND`. Otherwise it is
    /// empty.
    and: String,
}

pub struct Counts {
    /// The number of rows, indexed by table like `bytes`.
    pub rows: Vec<u64>,
    pub bytes: Vec<u64>,
    /// The number of rows in each family, in the order of the root keys.
    pub family_sizes: Vec<usize>,
}

impl<'a> JoinCounter<'a> {
    /// Returns `None` if the job cannot be counted with joins. The job must have no blocking relations and no cycles.
    pub fn of(resolved: &'a ResolvedJob) -> Option<Self> {
        // Without an index, a join would scan the child once for each parent.
        let is_indexed = resolved.steps.iter().all(|step| step.index.is_some());
        if resolved.has_shared_rows() || !is_indexed {
            return None;
        }
        let branches = resolved.graph.copy_order().map(|table| Branch::to(resolved, table)).collect::<Option<_>>()?;
        Some(Self { resolved, branches })
    }

    /// Counts the rows of the given root rows. The tables are divided among the sessions.
    pub async fn count(
        &self,
        sessions: impl Iterator<Item = &mut Session>,
        roots: &Tuples,
        with_bytes: bool,
    ) -> Result<Counts, BatchError> {
        let zeros = vec![0; self.resolved.graph.tables.len()];
        let mut count = Counts { rows: zeros.clone(), bytes: zeros, family_sizes: vec![1; roots.len()] };
        count.rows[ROOT] = roots.len() as u64;
        let (count, roots) = (RefCell::new(count), roots.iter().collect::<KeySet>());
        // The deepest tables are counted first, because they take longest.
        let branches = RefCell::new(self.branches.iter().rev().filter(|branch| with_bytes || branch.table != ROOT));
        let next = || branches.borrow_mut().next();
        let worker = async |session: &mut Session| {
            while let Some(branch) = next() {
                self.count_branch(session, branch, &roots, with_bytes, &count).await?;
            }
            Ok::<_, BatchError>(())
        };
        try_join_all(sessions.map(|session| worker(session))).await?;
        Ok(count.into_inner())
    }

    async fn count_branch(
        &self,
        session: &mut Session,
        branch: &Branch<'_>,
        roots: &KeySet,
        with_bytes: bool,
        count: &RefCell<Counts>,
    ) -> Result<(), BatchError> {
        let (table, root) = (branch.table, &self.resolved.root().from.access);
        let (layout, mut key) = (&self.resolved.tables[&table].layout, Tuples::default());
        let size = if with_bytes { layout.fields.iter().map(|field| field.size(LEAF)).join(" + ") } else { "0".into() };
        let (mut columns, mut suffix) = (format!("IFNULL(SUM({size}), 0)"), String::new());
        if table != ROOT {
            let selected =
                branch.root_key.iter().map(|field| field.select(&branch.first_qualifier, Zone::Utc)).join(", ");
            let grouped =
                root.key_order.iter().map(|&index| branch.root_key[index].column(&branch.first_qualifier)).join(", ");
            (columns, suffix) = (format!("{columns}, COUNT(*), {selected}"), format!(" GROUP BY {grouped}"));
        }
        let each = |answer: &TextRow| {
            let mut count = count.borrow_mut();
            count.bytes[table] += answer.parse::<u64>(0)?;
            if table != ROOT {
                let rows: usize = answer.parse(1)?;
                key.clear();
                root.push_key(answer, 2, &mut key)?;
                count.rows[table] += rows as u64;
                roots.index_of(key.get(0)).inspect(|&index| count.family_sizes[index] += rows);
            }
            Ok(())
        };
        let statements = self.statements(branch, roots, &columns, &suffix);
        session.for_each(statements, each).await.map_err(|error| error.at(&layout.table))
    }

    /// Returns the keys of the rows in one table that belong to the root rows and meet the condition `and` on [`LEAF`].
    pub async fn keys(
        &self,
        session: &mut Session,
        roots: &Tuples,
        table: TableId,
        and: &str,
    ) -> Result<KeySet, BatchError> {
        let (access, mut keys) = (&self.resolved.tables[&table].from.access, Tuples::default());
        let (columns, suffix) = (access.select_key(LEAF, Zone::Utc), format!(" AND {and}"));
        let branches = self.branches.iter().filter(|branch| branch.table == table);
        let statements = branches.flat_map(|branch| self.statements(branch, roots, &columns, &suffix));
        let result = session.for_each(statements, |answer| access.push_key(answer, 0, &mut keys)).await;
        result.map(|()| keys.iter().collect()).map_err(|error| error.at(&access.layout.table))
    }

    fn statements(&self, branch: &Branch, roots: &Tuples, columns: &str, suffix: &str) -> impl Iterator<Item = String> {
        let matcher = self.resolved.root().from.access.matcher(branch.root_key, Ranges::Exact);
        let conditions = Matcher { qualifier: &branch.first_qualifier, ..matcher }.conditions(roots.iter());
        conditions
            .into_iter()
            .map(move |keys| format!("SELECT {columns} FROM {} WHERE {}{}{suffix}", branch.from, keys.sql, branch.and))
    }
}

impl<'a> Branch<'a> {
    /// Builds the path to a table. Each table's alias is `t` followed by its distance from the end of the path.
    fn to(resolved: &'a ResolvedJob, table: TableId) -> Option<Self> {
        let into = |table| resolved.steps.iter().find(|step| step.edge.child == table);
        let mut path: Vec<&Step> = std::iter::successors(into(table), |step| into(step.edge.parent)).collect();
        let aliased_table = |table: TableId, height: usize, index: &str| {
            format!("{} t{height} FORCE INDEX ({})", ident(resolved.tables[&table].name()), ident(index))
        };
        let (root, key) = (&resolved.root().from.access, resolved.root().layout.key_fields());
        // An integer has only one spelling, so a direct child's foreign key identifies its root row without a join to
        // the root table.
        let has_root_key = |step: &mut &Step| {
            matches!(key, [field] if field.kind == Kind::Integer)
                && resolved.links[step.link].fields == [0]
                && resolved.tables[&step.edge.child]
                    .from
                    .table
                    .column(&step.by[0].name)
                    .and_then(|column| column.kind())
                    == Some(Kind::Integer)
        };
        let top = path.pop_if(has_root_key);
        let first_qualifier = format!("t{}.", path.len());
        let (mut from, root_key, and) = match top {
            Some(step) => (
                aliased_table(step.edge.child, path.len(), step.index.as_ref()?),
                &*step.by,
                match_condition(&step.edge, &first_qualifier),
            ),
            None => (aliased_table(ROOT, path.len(), &root.key_index), key, None),
        };
        for (height, step) in path.iter().enumerate().rev() {
            let on = step.link_condition(&format!("t{}.", height + 1), &format!("t{height}."));
            from += &format!(" STRAIGHT_JOIN {} ON {on}", aliased_table(step.edge.child, height, step.index.as_ref()?));
        }
        let and = and.map(|condition| format!(" AND {condition}")).unwrap_or_default();
        (path.len() <= MAX_DEPTH).then_some(Self { table, from, root_key, first_qualifier, and })
    }
}
