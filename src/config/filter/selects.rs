use super::items::{Item, text_of};

const SET_OPERATORS: [&str; 3] = ["UNION", "EXCEPT", "INTERSECT"];
const AFTER_FROM: [&str; 5] = ["WHERE", "GROUP", "HAVING", "ORDER", "LIMIT"];

/// The parts of one SELECT in a condition that determine what the names inside it refer to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Select<'a> {
    /// The WITH clause that applies, or an empty string if there is none.
    pub with: &'a str,
    /// The select list.
    pub list: &'a str,
    /// The FROM clause with its joins, or an empty string if there is none.
    pub from: &'a str,
}

/// Calls `each` for the items at this level and at every nested level, with the SELECTs that enclose them, innermost
/// last. Each part of a UNION gets its own call.
pub fn walk<'a>(items: &[Item<'a>], around: &[Select<'a>], each: &mut impl FnMut(&[Item<'a>], &[Select<'a>])) {
    let first = items.iter().position(|item| item.is(&["SELECT"]));
    let with = match first {
        Some(first) if items[0].is(&["WITH"]) => text_of(&items[..first]),
        _ => around.last().map_or("", |select| select.with),
    };
    for part in items.split(|item| item.is(&SET_OPERATORS)) {
        let around: Vec<_> = around.iter().copied().chain(select(part, with)).collect();
        each(part, &around);
        part.iter().filter(|item| !item.inner().is_empty()).for_each(|item| walk(item.inner(), &around, each));
    }
}

fn select<'a>(items: &[Item<'a>], with: &'a str) -> Option<Select<'a>> {
    let start = items.iter().position(|item| item.is(&["SELECT"]))? + 1;
    let mut clauses = items[start..].split(|item| item.is(&AFTER_FROM)).next()?.splitn(2, |item| item.is(&["FROM"]));
    Some(Select { with, list: text_of(clauses.next()?), from: clauses.next().map_or("", text_of) })
}
