//! Finds the pairs of values that a condition compares. This only decides where each operand starts and ends. The
//! server is asked for its type and its value.

use super::Filter;
use super::items::{Item, Kind, items};
use super::operand::{Operand, is_query};
use super::selects::{Select, walk};

const COMPARISON_OPERATORS: [&str; 8] = ["=", "<=>", "<>", "!=", "<", "<=", ">", ">="];
/// The reserved words and symbols that have a lower precedence than a comparison. `split_predicates` handles those
/// whose meaning depends on their context.
const PREDICATE_SEPARATORS: &str = ", && OR XOR WHEN THEN ELSE SELECT DISTINCT AS FROM JOIN INNER CROSS NATURAL \
    STRAIGHT_JOIN ON USING WHERE GROUP HAVING ORDER BY ASC DESC LIMIT";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison<'a> {
    pub operands: [Operand<'a>; 2],
    /// The SELECTs that enclose the comparison, with the innermost last.
    pub enclosing_selects: Vec<Select<'a>>,
}

impl Filter {
    /// Each pair of values that is compared by an operator, IN, BETWEEN or CASE, as a server with this `sql_mode` reads
    /// the condition.
    pub fn comparisons(&self, sql_mode: &str) -> Vec<Comparison<'_>> {
        let (mut found, pipes_are_or) = (Vec::new(), !sql_mode.contains("PIPES_AS_CONCAT"));
        walk(&items(&self.text, sql_mode), &[], &mut |level, enclosing_selects| {
            let mut pairs = Pairs::default();
            split_predicates(level, pipes_are_or).for_each(|predicate| pairs.add_predicate(predicate));
            level
                .iter()
                .filter(|item| matches!(item.kind, Kind::Case(_)))
                .for_each(|case| pairs.add_case(case.inner()));
            found.extend(
                pairs
                    .0
                    .into_iter()
                    .map(|operands| Comparison { operands, enclosing_selects: enclosing_selects.to_vec() }),
            );
        });
        found
    }
}

/// Splits the items of one nesting level into predicates, at the words that no comparison can extend across.
fn split_predicates<'i, 'a>(items: &'i [Item<'a>], pipes_are_or: bool) -> impl Iterator<Item = &'i [Item<'a>]> {
    let separators: Vec<_> = PREDICATE_SEPARATORS.split(' ').chain(pipes_are_or.then_some("||")).collect();
    let (mut open_betweens, mut following) = (0, items.iter().skip(1));
    items.split(move |item| {
        let is_call = following.next().is_some_and(|next| next.in_brackets().is_some());
        open_betweens += usize::from(item.is(&["BETWEEN"]));
        if item.is(&["AND"]) && open_betweens > 0 {
            open_betweens -= 1;
            return false;
        }
        item.is(&separators) || item.is(&["AND"]) || (item.is(&["LEFT", "RIGHT"]) && !is_call)
    })
}

#[derive(Default)]
struct Pairs<'a>(Vec<[Operand<'a>; 2]>);

impl<'a> Pairs<'a> {
    fn add_predicate(&mut self, predicate: &[Item<'a>]) {
        let mut rest = &predicate[predicate.iter().take_while(|item| item.is(&["NOT"])).count()..];
        // `a < b < c` compares the result of `a < b` with `c`.
        while let Some(index) = rest.iter().rposition(|item| item.is(&COMPARISON_OPERATORS)) {
            let (left, right) = (&rest[..index], before_is(&rest[index + 1..]));
            match right {
                [quantifier, query] if quantifier.is(&["ANY", "SOME", "ALL"]) => {
                    self.add(left, std::slice::from_ref(query))
                }
                _ => self.add(left, right),
            }
            self.add_range_or_list(right);
            rest = left;
        }
        self.add_range_or_list(before_is(rest));
    }

    fn add_range_or_list(&mut self, items: &[Item<'a>]) {
        let Some(index) = items.iter().position(|item| item.is(&["IN", "BETWEEN"])) else { return };
        let (left, right) = (&items[..index], &items[index + 1..]);
        let left = left.split_last().filter(|(last, _)| last.is(&["NOT"])).map_or(left, |(_, left)| left);
        match right.first().and_then(Item::in_brackets) {
            _ if items[index].is(&["BETWEEN"]) => {
                right.splitn(2, |item| item.is(&["AND"])).for_each(|bound| self.add(left, bound))
            }
            Some(query) if is_query(query) => self.add(left, &right[..1]),
            Some(list) => list.split(|item| item.is(&[","])).for_each(|value| self.add(left, value)),
            None => {}
        }
    }

    /// `CASE a WHEN b THEN` compares `a` with `b`.
    fn add_case(&mut self, items: &[Item<'a>]) {
        let mut branches = items.split(|item| item.is(&["WHEN"]));
        let value = branches.next().unwrap_or_default();
        branches.filter_map(|branch| branch.split(|item| item.is(&["THEN"])).next()).for_each(|to| self.add(value, to));
    }

    fn add(&mut self, left: &[Item<'a>], right: &[Item<'a>]) {
        match (row(left), row(right)) {
            _ if left.is_empty() || right.is_empty() => {}
            (Some(left), Some(right)) => left.into_iter().zip(right).for_each(|(left, right)| self.add(left, right)),
            (None, None) => self.0.push([Operand::new(left), Operand::new(right)]),
            _ => {}
        }
    }
}

fn before_is<'i, 'a>(items: &'i [Item<'a>]) -> &'i [Item<'a>] {
    items.split(|item| item.is(&["IS"])).next().unwrap_or_default()
}

/// The values of `(a, b)` or `ROW(a, b)`.
fn row<'i, 'a>(items: &'i [Item<'a>]) -> Option<Vec<&'i [Item<'a>]>> {
    let (last, before) = items.split_last()?;
    let list = last.in_brackets().filter(|list| !is_query(list) && before.iter().all(|item| item.is(&["ROW"])))?;
    Some(list.split(|item| item.is(&[","])).collect::<Vec<_>>()).filter(|values| values.len() > 1)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn pairs(text: &str, sql_mode: &str) -> String {
        let filter = Filter::parse(text).unwrap();
        filter
            .comparisons(sql_mode)
            .iter()
            .map(|found| found.operands.map(|operand| operand.text).join(" ~ "))
            .join("; ")
    }

    #[test]
    fn an_operand_ends_where_the_server_ends_it() {
        for (text, expected) in [
            ("NOT a+1>=f(b, 2) && `t`.c<=>'x'", "a+1 ~ f(b, 2); `t`.c ~ 'x'"),
            ("a NOT BETWEEN 1 AND (2) AND b NOT IN (3, 4 - 1)", "a ~ 1; a ~ 2; b ~ 3; b ~ 4 - 1"),
            ("1 < a < 2", "1 < a ~ 2; 1 ~ a"),
            ("doc->>'$.a' = b >> 2 IS NOT TRUE", "doc->>'$.a' ~ b >> 2"),
            ("(a, b) IN ((1, 2), ROW(3, 4))", "a ~ 1; b ~ 2; a ~ 3; b ~ 4"),
            (
                "CASE a WHEN 1 THEN end > 2 ELSE end END = LEFT(b, 1)",
                "CASE a WHEN 1 THEN end > 2 ELSE end END ~ LEFT(b, 1); a ~ 1; end ~ 2",
            ),
            (
                "1 > ALL (SELECT a FROM t JOIN u ON a = 2 LEFT JOIN v ON 1)",
                "1 ~ (SELECT a FROM t JOIN u ON a = 2 LEFT JOIN v ON 1); a ~ 2",
            ),
            ("a = 'x' || b = 'y' -- c = 1", "a ~ 'x'; b ~ 'y'"),
        ] {
            assert_eq!(pairs(text, ""), expected);
        }
        assert_eq!(pairs("a = 'x' || b", "PIPES_AS_CONCAT"), "a ~ 'x' || b");
    }
}
