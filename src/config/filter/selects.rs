use super::items::{Item, text_of};

const SET_OPERATORS: [&str; 3] = ["UNION", "EXCEPT", "INTERSECT"];
const AFTER_FROM: [&str; 5] = ["WHERE", "GROUP", "HAVING", "ORDER", "LIMIT"];

/// One SELECT within a condition, as far as it says what the names in it mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Select<'a> {
    /// The WITH clause in force. Empty if there is none.
    pub with: &'a str,
    /// What it selects.
    pub list: &'a str,
    /// Its tables and their joins. Empty if it has none.
    pub from: &'a str,
}

/// Calls `each` for the items at this level and at every level within, with the SELECTs around them, the innermost
/// last. The parts of a UNION come one by one.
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
