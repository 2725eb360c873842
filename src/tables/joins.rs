//! Asks the server which rows refer to which, so that keys are compared by the columns' collations.

use super::{ResolvedJob, Step};
use crate::error::BatchError;
use crate::mysql::{self, ident};
use crate::row::{Matcher, Ranges, TableAccess, Tuples, Zone};
use crate::session::Session;

/// The qualifier of the parent table in these statements.
pub const PARENT: &str = "p.";

/// The end of a relation whose keys are given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Parent,
    Child,
}

/// Calls `each` with the parent's key and the child's key of every pair of rows that the relation links, where the row
/// at `end` has one of the `keys`.
pub async fn pairs(
    session: &mut Session,
    resolved: &ResolvedJob,
    step: &Step,
    end: End,
    keys: &Tuples,
    mut each: impl FnMut(&[u8], &[u8]),
) -> Result<(), BatchError> {
    let join = Join::new(resolved, step);
    let (given, qualifier) = match end {
        End::Parent => (join.parent, PARENT),
        End::Child => (join.child, "c."),
    };
    let mut pair = Tuples::default();
    let answer = |answer: &mysql::TextRow| {
        pair.clear();
        join.parent.push_key(answer, 0, &mut pair)?;
        join.child.push_key(answer, join.parent.layout.key_width, &mut pair)?;
        each(pair.get(0), pair.get(1));
        Ok(())
    };
    let statements = conditions(given, qualifier, keys).map(|keys| pairs_statement(resolved, step, end, &keys));
    session.for_each(statements, answer).await.map_err(|error| error.at(&join.child.layout.table))
}

/// Returns the parents that have at least one child through the relation. It reads only one child of each.
pub async fn with_children(
    session: &mut Session,
    resolved: &ResolvedJob,
    step: &Step,
    parents: &Tuples,
) -> Result<Tuples, BatchError> {
    let Join { parent, child, .. } = Join::new(resolved, step);
    let statements = conditions(parent, PARENT, parents).map(|keys| with_children_statement(resolved, step, &keys));
    let mut found = Tuples::default();
    let result = session.for_each(statements, |answer| parent.push_key(answer, 0, &mut found)).await;
    result.map_err(|error| error.at(&child.layout.table)).map(|()| found)
}

/// The statement of [`pairs`]. `keys` is a condition that names the rows at that end.
pub fn pairs_statement(resolved: &ResolvedJob, step: &Step, end: End, keys: &str) -> String {
    let Join { parent, child, children, on } = Join::new(resolved, step);
    let columns = format!("{}, {}", parent.select_key(PARENT, Zone::Utc), child.select_key("c.", Zone::Utc));
    let tables = match end {
        End::Parent => format!("{} STRAIGHT_JOIN {children}", by_key(parent, "p")),
        End::Child => format!("{} STRAIGHT_JOIN {} p", by_key(child, "c"), ident(&parent.layout.table)),
    };
    format!("SELECT {columns} FROM {tables} ON {on} WHERE {keys}")
}

/// The statement of [`with_children`]. `keys` is a condition that names the parents.
pub fn with_children_statement(resolved: &ResolvedJob, step: &Step, keys: &str) -> String {
    let Join { parent, children, on, .. } = Join::new(resolved, step);
    let (columns, table) = (parent.select_key(PARENT, Zone::Utc), by_key(parent, "p"));
    format!("SELECT {columns} FROM {table} WHERE {keys} AND (SELECT 1 FROM {children} WHERE {on} LIMIT 1) IS NOT NULL")
}

struct Join<'a> {
    parent: &'a TableAccess,
    child: &'a TableAccess,
    /// The child table with the alias `c` and a hint for the relation's index.
    children: String,
    on: String,
}

impl<'a> Join<'a> {
    fn new(resolved: &'a ResolvedJob, step: &Step) -> Self {
        let edge = &step.edge;
        let (parent, child) = (&resolved.tables[&edge.parent].from.access, &resolved.tables[&edge.child].from.access);
        let hint = step.index.as_ref().map_or(String::new(), |index| format!(" FORCE INDEX ({})", ident(index)));
        let on = step.link_condition("p.", "c.");
        Self { parent, child, children: format!("{} c{hint}", ident(&child.layout.table)), on }
    }
}

fn by_key(access: &TableAccess, alias: &str) -> String {
    format!("{} {alias} FORCE INDEX ({})", ident(&access.layout.table), ident(&access.key_index))
}

fn conditions(access: &TableAccess, qualifier: &str, keys: &Tuples) -> impl Iterator<Item = String> + use<> {
    let matcher = Matcher { qualifier, ..access.key_matcher(Ranges::Exact) };
    matcher.conditions(keys.iter()).into_iter().map(|condition| condition.sql)
}
