//! Asks the server which rows refer to which, so that keys compare as its collations have them.

use super::Setback;
use super::session::Session;
use super::shape::{Shape, Step};
use crate::mysql::{self, ident};
use crate::row::{Access, Matcher, Ranges, Tuples, Zone};

/// The end of a relation whose keys are given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Parent,
    Child,
}

/// Passes on a parent's key and a child's key for each link of the step that has one of the given rows at that end.
pub async fn pairs(
    session: &mut Session,
    shape: &Shape,
    step: &Step,
    (end, keys): (End, &Tuples),
    mut each: impl FnMut(&[u8], &[u8]),
) -> Result<(), Setback> {
    let join = Join::new(shape, step);
    let columns = format!("{}, {}", join.parent.select_key("p.", Zone::Utc), join.child.select_key("c.", Zone::Utc));
    let (given, qualifier, tables) = match end {
        End::Parent => (join.parent, "p.", format!("{} STRAIGHT_JOIN {}", by_key(join.parent, "p"), join.children)),
        End::Child => (
            join.child,
            "c.",
            format!("{} STRAIGHT_JOIN {} p", by_key(join.child, "c"), ident(&join.parent.layout.table)),
        ),
    };
    let select = format!("SELECT {columns} FROM {tables} ON {}", join.on);
    let mut pair = Tuples::default();
    let answer = |answer: &mysql::TextRow| {
        pair.clear();
        join.parent.push_key(answer, 0, &mut pair)?;
        join.child.push_key(answer, join.parent.layout.key_width, &mut pair)?;
        each(pair.get(0), pair.get(1));
        Ok(())
    };
    let statements = conditions(given, qualifier, keys).map(|keys| format!("{select} WHERE {keys}"));
    session.for_each(statements, answer).await.map_err(|setback| setback.at(&join.child.layout.table))
}

/// Those of the parents that have any child through the step. It reads one child of each, however many there are.
pub async fn with_children(
    session: &mut Session,
    shape: &Shape,
    step: &Step,
    parents: &Tuples,
) -> Result<Tuples, Setback> {
    let Join { parent, child, children, on } = Join::new(shape, step);
    let select = format!("SELECT {} FROM {}", parent.select_key("p.", Zone::Utc), by_key(parent, "p"));
    let statements = conditions(parent, "p.", parents)
        .map(|keys| format!("{select} WHERE {keys} AND (SELECT 1 FROM {children} WHERE {on} LIMIT 1) IS NOT NULL"));
    let mut found = Tuples::default();
    let asked = session.for_each(statements, |answer| parent.push_key(answer, 0, &mut found)).await;
    asked.map_err(|setback| setback.at(&child.layout.table)).map(|()| found)
}

struct Join<'a> {
    parent: &'a Access,
    child: &'a Access,
    /// The child table as `c`, through the relation's index.
    children: String,
    on: String,
}

impl<'a> Join<'a> {
    fn new(shape: &'a Shape, step: &Step) -> Self {
        let edge = &step.edge;
        let (parent, child) = (&shape.members[&edge.parent].from.access, &shape.members[&edge.child].from.access);
        let hint = step.index.as_ref().map_or(String::new(), |index| format!(" FORCE INDEX ({})", ident(index)));
        let on = step.link_condition("p.", "c.");
        Self { parent, child, children: format!("{} c{hint}", ident(&child.layout.table)), on }
    }
}

fn by_key(access: &Access, alias: &str) -> String {
    format!("{} {alias} FORCE INDEX ({})", ident(&access.layout.table), ident(&access.key_index))
}

fn conditions(access: &Access, qualifier: &str, keys: &Tuples) -> impl Iterator<Item = String> + use<> {
    let matcher = Matcher { qualifier, ..access.key_matcher(Ranges::Exact) };
    matcher.conditions(keys.iter()).into_iter().map(|condition| condition.sql)
}
