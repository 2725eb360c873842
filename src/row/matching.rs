//! Builds the SQL conditions that select rows by their keys.

use itertools::Itertools;

use super::{Field, Zone, values};
use crate::schema::Kind;

/// With a longer list the optimizer may choose a scan, and a locking scan waits for locks on rows that are not being
/// moved.
const MAX_IN_LIST_KEYS: usize = 1000;
/// The number of ranges is limited because the server tests a row against each range in turn.
const MAX_RANGES: usize = 16;
/// The largest difference between two neighbouring keys that a loose range may span.
const MAX_LOOSE_GAP: i128 = 8;

/// Whether consecutive integers may be written as a range, which costs the server far less than a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranges {
    Never,
    /// Matches exactly the given keys, and is safe in a locking statement. A range scan also locks the first row after
    /// the range, so each range stops before the last key of its sequence, and that key goes in an IN list. Only
    /// sequences of at least this length become ranges.
    Locking(usize),
    /// Matches exactly the given keys.
    Exact,
    /// May match a few other rows as well.
    Loose,
}

pub struct Condition {
    pub sql: String,
    /// How many of the given keys it matches.
    pub keys: usize,
}

#[derive(Clone, Copy)]
pub struct Matcher<'a> {
    pub fields: &'a [Field],
    pub qualifier: &'a str,
    pub zone: Zone,
    pub ranges: Ranges,
    pub max_keys: usize,
    pub max_bytes: usize,
}

impl Matcher<'_> {
    /// Conditions that together match all the keys. Each is meant for a separate statement.
    pub fn conditions<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Vec<Condition> {
        let mut conditions = Vec::new();
        match self.fields {
            [field] if field.kind == Kind::Integer && self.ranges != Ranges::Never => {
                let mut numbers: Vec<(i128, &[u8])> = keys.map(|key| (integer(key), key)).collect();
                numbers.sort_unstable_by_key(|&(number, _)| number);
                let listed = self.push_ranges(&field.column(self.qualifier), &numbers, &mut conditions);
                self.push_lists(listed.into_iter(), &mut conditions);
            }
            _ => self.push_lists(keys, &mut conditions),
        }
        conditions
    }

    /// A condition for the rows that come after `key` when they are sorted by the fields whose indexes are in `order`.
    pub fn after(&self, key: &[u8], order: &[usize]) -> String {
        let key: Vec<_> = values(key).collect();
        let term = |index: usize, operator| self.comparison(&self.fields[index], operator, key[index]);
        let alternative = |depth: usize| {
            order[..depth].iter().map(|&index| term(index, "=")).chain([term(order[depth], ">")]).join(" AND ")
        };
        format!("({})", (0..order.len()).map(alternative).join(" OR "))
    }

    /// Adds range conditions to `out`, and returns the keys that no range covers.
    fn push_ranges<'k>(&self, column: &str, sorted: &[(i128, &'k [u8])], out: &mut Vec<Condition>) -> Vec<&'k [u8]> {
        let (gap, min_length, left_for_list) = match self.ranges {
            Ranges::Locking(min_length) => (1, min_length.max(2), 1),
            Ranges::Loose => (MAX_LOOSE_GAP, 4, 0),
            Ranges::Exact | Ranges::Never => (1, 4, 0),
        };
        let (mut listed, mut ranges, mut covered) = (Vec::new(), Vec::new(), 0);
        let mut flush = |ranges: &mut Vec<String>, covered: &mut usize| {
            if !ranges.is_empty() {
                out.push(Condition {
                    sql: format!("({})", ranges.drain(..).join(" OR ")),
                    keys: std::mem::take(covered),
                });
            }
        };
        for run in sorted.chunk_by(|a, b| b.0 - a.0 <= gap).flat_map(|run| run.chunks(self.max_keys)) {
            let (ranged, rest) = run.split_at(if run.len() < min_length { 0 } else { run.len() - left_for_list });
            listed.extend(rest.iter().map(|&(_, key)| key));
            if let (Some((first, _)), Some((last, _))) = (ranged.first(), ranged.last()) {
                if ranges.len() == MAX_RANGES || covered + ranged.len() > self.max_keys {
                    flush(&mut ranges, &mut covered);
                }
                ranges.push(format!("{column} BETWEEN {first} AND {last}"));
                covered += ranged.len();
            }
        }
        flush(&mut ranges, &mut covered);
        listed
    }

    fn push_lists<'k>(&self, keys: impl Iterator<Item = &'k [u8]>, out: &mut Vec<Condition>) {
        // The server does a binary search in an IN list, but tests a row against OR terms one by one. It compares a
        // multi-column IN list by rules of its own, which agree with the columns' rules only for integers.
        let can_use_in_list = match self.fields {
            [field] => !self.is_ambiguous(field),
            fields => fields.iter().all(|field| field.kind == Kind::Integer),
        };
        let keys_per_list = self.max_keys.min(if can_use_in_list { MAX_IN_LIST_KEYS } else { MAX_IN_LIST_KEYS / 16 });
        let mut keys = keys.peekable();
        while let Some(first) = keys.next() {
            // Some servers use no index for a multi-column IN list that has only one row.
            let uses_in_list =
                can_use_in_list && (self.fields.len() == 1 || (keys_per_list > 1 && keys.peek().is_some()));
            let mut sql = if uses_in_list { format!("{} IN (", self.columns()) } else { "(".to_owned() };
            let (mut count, mut next) = (0, Some(first));
            while let Some(key) = next {
                if count > 0 {
                    sql.push_str(if uses_in_list { "," } else { " OR " });
                }
                if uses_in_list {
                    self.push_values(key, &mut sql)
                } else {
                    sql += &self.equalities(key)
                }
                count += 1;
                next = keys.next_if(|_| count < keys_per_list && sql.len() < self.max_bytes);
            }
            out.push(Condition { sql: sql + ")", keys: count });
        }
    }

    fn columns(&self) -> String {
        let columns = self.fields.iter().map(|field| field.column(self.qualifier)).join(", ");
        if self.fields.len() > 1 { format!("({columns})") } else { columns }
    }

    fn push_values(&self, key: &[u8], sql: &mut String) {
        let bracket = |sign| (self.fields.len() > 1).then_some(sign);
        sql.extend(bracket('('));
        for (field, value) in self.fields.iter().zip(values(key)) {
            field.push_literal(value, sql);
            sql.push(',');
        }
        sql.pop();
        sql.extend(bracket(')'));
    }

    fn equalities(&self, key: &[u8]) -> String {
        self.fields.iter().zip(values(key)).map(|(field, value)| self.comparison(field, "=", value)).join(" AND ")
    }

    fn is_ambiguous(&self, field: &Field) -> bool {
        field.kind == Kind::Timestamp && self.zone == Zone::Local
    }

    /// `operator` is `=` or `>`.
    fn comparison(&self, field: &Field, operator: &str, value: Option<&[u8]>) -> String {
        let column = field.column(self.qualifier);
        let mut literal = String::new();
        field.push_literal(value, &mut literal);
        if !self.is_ambiguous(field) {
            return format!("{column} {operator} {literal}");
        }
        if literal.starts_with("'0000") {
            return format!("IFNULL(UNIX_TIMESTAMP({column}), 0) {operator} 0");
        }
        // The comparison of instants gives the exact result. The wide bounds are only there so that an index can be
        // used.
        let instant = format!("TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {literal}) * 0.000001");
        let bound = |sign| format!("FROM_UNIXTIME({instant}) {sign} INTERVAL 3 HOUR");
        let upper = if operator == "=" { format!(" AND {column} <= {}", bound('+')) } else { String::new() };
        format!("UNIX_TIMESTAMP({column}) {operator} {instant} AND {column} >= {}{upper}", bound('-'))
    }
}

fn integer(key: &[u8]) -> i128 {
    let digits = values(key).next().flatten().and_then(|digits| str::from_utf8(digits).ok());
    digits.and_then(|digits| digits.parse().ok()).expect("an integer key is transferred as digits")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::Tuples;

    fn conditions(ranges: Ranges, max_keys: usize, numbers: &[i64]) -> Vec<(String, usize)> {
        let fields: [Field; 1] = serde_json::from_str(r#"[{"name":"id","kind":"integer"}]"#).unwrap();
        let mut keys = Tuples::default();
        for number in numbers {
            keys.push_value(Some(number.to_string().as_bytes()));
            keys.end();
        }
        let matcher = Matcher { fields: &fields, qualifier: "", zone: Zone::Utc, ranges, max_keys, max_bytes: 999 };
        matcher.conditions(keys.iter()).into_iter().map(|condition| (condition.sql, condition.keys)).collect()
    }

    #[test]
    fn a_locking_range_stops_short_of_its_last_key() {
        assert_eq!(
            conditions(Ranges::Locking(4), 100, &[4, 1, 2, 3, 6, -1]),
            [("(`id` BETWEEN 1 AND 3)".to_owned(), 3), ("`id` IN (-1,4,6)".to_owned(), 3)]
        );
    }

    #[test]
    fn only_a_loose_range_passes_over_gaps() {
        assert_eq!(conditions(Ranges::Loose, 100, &[1, 2, 4, 5]), [("(`id` BETWEEN 1 AND 5)".to_owned(), 4)]);
        assert_eq!(conditions(Ranges::Exact, 100, &[1, 2, 4, 5]), [("`id` IN (1,2,4,5)".to_owned(), 4)]);
    }

    #[test]
    fn no_condition_names_more_keys_than_allowed() {
        let all = conditions(Ranges::Locking(4), 7, &(1..=100).collect::<Vec<_>>());
        assert!(all.iter().all(|(_, keys)| *keys <= 7));
        assert_eq!(all.iter().map(|(_, keys)| keys).sum::<usize>(), 100);
    }
}
