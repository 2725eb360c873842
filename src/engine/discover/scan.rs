//! Finds the roots that match the filter, by paging through the root table in key order without locks.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::RootFilter;
use crate::error::BatchError;
use crate::mysql::ident;
use crate::row::{Matcher, Ranges, TableAccess, Tuples, Zone, values};
use crate::schema::Kind;
use crate::session::Session;

const PAGE_ROOTS: usize = 20_000;
/// If an index narrows the filter to at most this many rows, sorting them for each page is cheaper than scanning the
/// table.
const MAX_ROWS_TO_SORT: u64 = 100_000;
const INITIAL_WINDOW_WIDTH: i128 = 200_000;
/// How long one statement should take, so that a filter with few matches neither keeps a snapshot open for long nor
/// delays a stop.
const TARGET_STATEMENT_TIME: Duration = Duration::from_millis(250);

pub struct Scanner<'a> {
    root: &'a TableAccess,
    filter: &'a RootFilter,
    /// The last key that was returned, or at first the checkpoint that the scan starts after.
    pub cursor: Option<Vec<u8>>,
    plan: Option<ScanPlan>,
    pub done: bool,
}

struct ScanPlan {
    index: String,
    /// The range of values that is left to scan, if the key starts with an integer column.
    window: Option<Window>,
}

struct Window {
    low: i128,
    high: i128,
    /// How much of the range one statement covers. It adapts to the time that the statements take.
    width: i128,
}

impl<'a> Scanner<'a> {
    pub fn new(root: &'a TableAccess, filter: &'a RootFilter, after: Option<Vec<u8>>) -> Self {
        Self { root, filter, cursor: after, plan: None, done: false }
    }

    /// Returns the next page of roots in key order, which may be empty. It is safe to call again after an error.
    pub async fn page(&mut self, session: &mut Session) -> Result<Tuples, BatchError> {
        let table = &self.root.layout.table;
        if self.plan.is_none() {
            self.plan = Some(self.choose_plan(session).await.map_err(|error| error.at(table))?);
        }
        let Some(ScanPlan { index, window }) = &self.plan else { unreachable!("it was just chosen") };
        let key_range = window.as_ref().map(|window| (window.low, window.high.min(window.low + window.width)));
        let within = key_range.map(|(low, high)| format!(" AND {} BETWEEN {low} AND {high}", self.leading_column()));
        let sql = format!(
            "SELECT {} FROM {} FORCE INDEX ({}) WHERE {}{} ORDER BY {} LIMIT {PAGE_ROOTS}",
            self.root.select_key("", Zone::Local),
            ident(table),
            ident(index),
            remaining_condition(self.root, self.filter, self.cursor.as_deref()),
            within.unwrap_or_default(),
            self.root.key_order.iter().map(|&position| self.root.layout.fields[position].column("")).join(", "),
        );
        let (mut keys, started) = (Tuples::default(), Instant::now());
        let statement = std::iter::once(self.filter.setting.wrap(&sql));
        session
            .for_each(statement, |row| self.root.push_key(row, 0, &mut keys))
            .await
            .map_err(|error| error.at(table))?;

        self.cursor = keys.last().map(<[u8]>::to_vec).or(self.cursor.take());
        let reached = self.cursor.as_deref().and_then(|key| self.leading_value(key));
        let window = self.plan.as_mut().and_then(|plan| plan.window.as_mut());
        self.done = match (window, key_range) {
            (Some(window), _) if keys.len() == PAGE_ROOTS => {
                window.low = reached.unwrap_or(window.low);
                false
            }
            (Some(window), Some((_, high))) => {
                let was_fast = started.elapsed() < TARGET_STATEMENT_TIME / 2;
                window.width = if was_fast {
                    window.width * 4
                } else if started.elapsed() > TARGET_STATEMENT_TIME {
                    window.width / 2
                } else {
                    window.width
                };
                (window.low, window.width) = (high + 1, window.width.max(1000));
                window.low > window.high
            }
            _ => keys.len() < PAGE_ROOTS,
        };
        Ok(keys)
    }

    async fn choose_plan(&self, session: &mut Session) -> Result<ScanPlan, BatchError> {
        let (table, condition, setting) =
            (ident(&self.root.layout.table), self.filter.condition(), &self.filter.setting);
        let explained = session
            .query(setting.wrap(&format!("EXPLAIN FORMAT = TRADITIONAL SELECT * FROM {table} WHERE {condition}")))
            .await?;
        let filter_index = explained.first().and_then(|row| {
            let narrows = row.named("table")? == self.root.layout.table
                && matches!(&*row.named("type")?, "range" | "ref" | "ref_or_null");
            let (index, rows) = (row.named("key")?, row.named("rows")?.parse::<u64>().ok()?);
            (narrows && explained.len() == 1 && index != self.root.key_index).then_some((index, rows))
        });
        if let Some((index, _)) = filter_index.as_ref().filter(|(_, rows)| *rows <= MAX_ROWS_TO_SORT) {
            return Ok(ScanPlan { index: index.clone(), window: None });
        }
        let mut plan = ScanPlan { index: self.root.key_index.clone(), window: None };
        if self.root.layout.fields[self.root.key_order[0]].kind != Kind::Integer {
            return Ok(plan);
        }
        let mut bounds = self.bounds(session, &table).await?;
        // Old rows tend to have neighbouring keys. Using the index to find their first and last key avoids scanning all
        // the newer rows.
        if let Some((index, _)) = filter_index.filter(|(_, rows)| i128::from(*rows) * 4 < bounds.1 - bounds.0) {
            bounds =
                self.bounds(session, &format!("{table} FORCE INDEX ({}) WHERE {condition}", ident(&index))).await?;
        }
        let low = self
            .cursor
            .as_deref()
            .and_then(|key| self.leading_value(key))
            .map_or(bounds.0, |after| after.max(bounds.0));
        plan.window = Some(Window { low, high: bounds.1, width: INITIAL_WINDOW_WIDTH });
        Ok(plan)
    }

    async fn bounds(&self, session: &mut Session, from: &str) -> Result<(i128, i128), BatchError> {
        let sql = format!("SELECT IFNULL(MIN({0}), 0), IFNULL(MAX({0}), 0) FROM {from}", self.leading_column());
        let rows = session.query(self.filter.setting.wrap(&sql)).await?;
        Ok((rows[0].parse(0)?, rows[0].parse(1)?))
    }

    fn leading_column(&self) -> String {
        self.root.layout.fields[self.root.key_order[0]].column("")
    }

    fn leading_value(&self, key: &[u8]) -> Option<i128> {
        str::from_utf8(values(key).nth(self.root.key_order[0])??).ok()?.parse().ok()
    }
}

/// Counts the matching roots after a key. It gives up after a minute, because the number is only used to show progress.
pub async fn count(
    session: &mut Session,
    root: &TableAccess,
    filter: &RootFilter,
    after: Option<&[u8]>,
) -> Result<u64, BatchError> {
    session.execute(session.server.limit_statement_time(60)).await?;
    let sql = format!(
        "SELECT COUNT(*) FROM {} WHERE {}",
        ident(&root.layout.table),
        remaining_condition(root, filter, after)
    );
    Ok(session.query(filter.setting.wrap(&sql)).await?[0].parse(0)?)
}

/// Returns the index of the greatest key, in the server's sort order.
pub async fn greatest(session: &mut Session, root: &TableAccess, keys: &Tuples) -> Result<Option<usize>, BatchError> {
    let fields = root.layout.key_fields();
    // The branch with no rows gives the columns their collations.
    let columns = fields
        .iter()
        .enumerate()
        .map(|(position, field)| format!("{} AS c{position}", field.select("", Zone::Utc)))
        .join(", ");
    let mut sql = format!("SELECT n FROM (SELECT -1 AS n, {columns} FROM {} WHERE FALSE", ident(&root.layout.table));
    for (n, key) in keys.iter().enumerate() {
        sql += &format!(" UNION ALL SELECT {n}");
        for (field, value) in fields.iter().zip(values(key)) {
            sql.push(',');
            field.push_literal(value, &mut sql);
        }
    }
    sql += &format!(
        ") u ORDER BY {} LIMIT 1",
        root.key_order.iter().map(|position| format!("c{position} DESC")).join(", ")
    );
    Ok(session.query(sql).await?.first().map(|row| row.parse(0)).transpose()?)
}

fn remaining_condition(root: &TableAccess, filter: &RootFilter, after: Option<&[u8]>) -> String {
    let matcher = Matcher { zone: Zone::Local, ..root.key_matcher(Ranges::Never) };
    let after = after.map(|key| matcher.after(key, &root.key_order));
    after.into_iter().chain([filter.condition().to_owned()]).join(" AND ")
}
