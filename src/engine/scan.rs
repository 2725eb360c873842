//! Pages through the root table by key, without locks, for the roots that match.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::Setback;
use super::selection::Selection;
use super::session::Session;
use crate::mysql::ident;
use crate::row::{Access, Matcher, Ranges, Tuples, Zone, values};
use crate::schema::Kind;

const PAGE_ROOTS: usize = 20_000;
/// A filter that an index narrows to this many rows is cheaper to sort for each page than the table is to scan.
const MOST_TO_SORT: u64 = 100_000;
const FIRST_WIDTH: i128 = 200_000;
/// What one statement should take, so that a sparse filter neither holds a snapshot for long nor delays a stop.
const STATEMENT_TIME: Duration = Duration::from_millis(250);

pub struct Scanner<'a> {
    root: &'a Access,
    selection: &'a Selection,
    /// The last key given, or the position that the scan started after.
    pub cursor: Option<Vec<u8>>,
    course: Option<Course>,
    pub done: bool,
}

struct Course {
    index: String,
    /// For a key that starts with an integer: what is left of its range.
    window: Option<Window>,
}

struct Window {
    low: i128,
    high: i128,
    width: i128,
}

impl<'a> Scanner<'a> {
    pub fn new(root: &'a Access, selection: &'a Selection, after: Option<Vec<u8>>) -> Self {
        Self { root, selection, cursor: after, course: None, done: false }
    }

    /// The next roots in key order, which may be none. Safe to call again after a setback.
    pub async fn page(&mut self, session: &mut Session) -> Result<Tuples, Setback> {
        let table = &self.root.layout.table;
        if self.course.is_none() {
            self.course = Some(self.choose_course(session).await.map_err(|setback| setback.at(table))?);
        }
        let Some(Course { index, window }) = &self.course else { unreachable!("it was just chosen") };
        let reach = window.as_ref().map(|window| (window.low, window.high.min(window.low + window.width)));
        let within = reach.map(|(low, high)| format!(" AND {} BETWEEN {low} AND {high}", self.leading()));
        let sql = format!(
            "SELECT {} FROM {} FORCE INDEX ({}) WHERE {}{} ORDER BY {} LIMIT {PAGE_ROOTS}",
            self.root.select_key("", Zone::Local),
            ident(table),
            ident(index),
            remaining(self.root, self.selection, self.cursor.as_deref()),
            within.unwrap_or_default(),
            self.root.key_order.iter().map(|&place| self.root.layout.fields[place].column("")).join(", "),
        );
        let (mut keys, started) = (Tuples::default(), Instant::now());
        let statement = std::iter::once(self.selection.setting.around(&sql));
        session
            .for_each(statement, |answer| self.root.push_key(answer, 0, &mut keys))
            .await
            .map_err(|setback| setback.at(table))?;

        self.cursor = keys.last().map(<[u8]>::to_vec).or(self.cursor.take());
        let reached = self.cursor.as_deref().and_then(|key| self.leading_value(key));
        let window = self.course.as_mut().and_then(|course| course.window.as_mut());
        self.done = match (window, reach) {
            (Some(window), _) if keys.len() == PAGE_ROOTS => {
                window.low = reached.unwrap_or(window.low);
                false
            }
            (Some(window), Some((_, high))) => {
                let quick = started.elapsed() < STATEMENT_TIME / 2;
                window.width = if quick {
                    window.width * 4
                } else if started.elapsed() > STATEMENT_TIME {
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

    async fn choose_course(&self, session: &mut Session) -> Result<Course, Setback> {
        let (table, filter, setting) =
            (ident(&self.root.layout.table), self.selection.condition(), &self.selection.setting);
        let plan = session
            .query(setting.around(&format!("EXPLAIN FORMAT = TRADITIONAL SELECT * FROM {table} WHERE {filter}")))
            .await?;
        let narrowing = plan.first().and_then(|row| {
            let narrows = row.named("table")? == self.root.layout.table
                && matches!(&*row.named("type")?, "range" | "ref" | "ref_or_null");
            let (index, rows) = (row.named("key")?, row.named("rows")?.parse::<u64>().ok()?);
            (narrows && plan.len() == 1 && index != self.root.key_index).then_some((index, rows))
        });
        if let Some((index, _)) = narrowing.as_ref().filter(|(_, rows)| *rows <= MOST_TO_SORT) {
            return Ok(Course { index: index.clone(), window: None });
        }
        let mut course = Course { index: self.root.key_index.clone(), window: None };
        if self.root.layout.fields[self.root.key_order[0]].kind != Kind::Integer {
            return Ok(course);
        }
        let mut bounds = self.bounds(session, &table).await?;
        // Old rows tend to lie together. An index that finds their ends saves a scan of all the young ones.
        if let Some((index, _)) = narrowing.filter(|(_, rows)| i128::from(*rows) * 4 < bounds.1 - bounds.0) {
            bounds = self.bounds(session, &format!("{table} FORCE INDEX ({}) WHERE {filter}", ident(&index))).await?;
        }
        let low = self
            .cursor
            .as_deref()
            .and_then(|key| self.leading_value(key))
            .map_or(bounds.0, |after| after.max(bounds.0));
        course.window = Some(Window { low, high: bounds.1, width: FIRST_WIDTH });
        Ok(course)
    }

    async fn bounds(&self, session: &mut Session, from: &str) -> Result<(i128, i128), Setback> {
        let sql = format!("SELECT IFNULL(MIN({0}), 0), IFNULL(MAX({0}), 0) FROM {from}", self.leading());
        let rows = session.query(self.selection.setting.around(&sql)).await?;
        Ok((rows[0].parse(0)?, rows[0].parse(1)?))
    }

    fn leading(&self) -> String {
        self.root.layout.fields[self.root.key_order[0]].column("")
    }

    fn leading_value(&self, key: &[u8]) -> Option<i128> {
        str::from_utf8(values(key).nth(self.root.key_order[0])??).ok()?.parse().ok()
    }
}

/// How many roots match after a key. It gives up after a minute, since the number serves only to show progress.
pub async fn count(
    session: &mut Session,
    root: &Access,
    selection: &Selection,
    after: Option<&[u8]>,
) -> Result<u64, Setback> {
    session.execute(session.server.limit_statement_time(60)).await?;
    let sql = format!("SELECT COUNT(*) FROM {} WHERE {}", ident(&root.layout.table), remaining(root, selection, after));
    Ok(session.query(selection.setting.around(&sql)).await?[0].parse(0)?)
}

/// The greatest of the keys, in the server's order.
pub async fn greatest(session: &mut Session, root: &Access, keys: &Tuples) -> Result<Option<usize>, Setback> {
    let fields = root.layout.key_fields();
    // The branch with no rows gives the columns their collations.
    let columns = fields
        .iter()
        .enumerate()
        .map(|(place, field)| format!("{} AS c{place}", field.select("", Zone::Utc)))
        .join(", ");
    let mut sql = format!("SELECT n FROM (SELECT -1 AS n, {columns} FROM {} WHERE FALSE", ident(&root.layout.table));
    for (n, key) in keys.iter().enumerate() {
        sql += &format!(" UNION ALL SELECT {n}");
        for (field, value) in fields.iter().zip(values(key)) {
            sql.push(',');
            field.push_literal(value, &mut sql);
        }
    }
    sql += &format!(") u ORDER BY {} LIMIT 1", root.key_order.iter().map(|place| format!("c{place} DESC")).join(", "));
    Ok(session.query(sql).await?.first().map(|row| row.parse(0)).transpose()?)
}

fn remaining(root: &Access, selection: &Selection, after: Option<&[u8]>) -> String {
    let matcher = Matcher { zone: Zone::Local, ..root.key_matcher(Ranges::Never) };
    let after = after.map(|key| matcher.after(key, &root.key_order));
    after.into_iter().chain([selection.condition().to_owned()]).join(" AND ")
}
