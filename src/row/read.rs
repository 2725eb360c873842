//! Reads rows a page at a time, in bounded memory whatever their number and size.

use std::collections::VecDeque;

use itertools::Itertools;

use super::{Access, Field, Lock, Matcher, PAGE_BYTES, Ranges, Stride, Tuples, Zone, json};
use crate::mysql::{self, Connection, TextRow, ident};

/// Rows that arrive past this are noted by key, and read again for later pages.
pub(super) const MOST_PAGE_BYTES: usize = 3 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Projection {
    /// The key and the columns that relations refer to.
    Links,
    /// The same, and last the row's size in bytes.
    Sizes,
    /// Whole rows.
    Rows,
}

/// Statements that put a session in the server's own zone and SQL mode for a filter, and take it back.
#[derive(Debug, Clone)]
pub struct Setting {
    pub enter: String,
    pub leave: String,
}

impl Setting {
    pub fn around(&self, sql: &str) -> String {
        format!("{}; {sql}; {}", self.enter, self.leave)
    }
}

/// Which rows to read, for a list of values of the fields `by`.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub access: &'a Access,
    pub by: &'a [Field],
    pub index: Option<&'a str>,
    pub ranges: Ranges,
    /// A further condition.
    pub and: Option<&'a str>,
    pub setting: Option<&'a Setting>,
    pub lock: Lock,
    pub projection: Projection,
    /// The most rows that one statement reads.
    pub limit: Option<usize>,
    pub stride: &'a Stride,
}

impl Access {
    /// Exactly the rows with the keys given.
    pub fn by_key(&self, projection: Projection, lock: Lock) -> Lookup<'_> {
        Lookup {
            access: self,
            by: self.layout.key_fields(),
            index: Some(&self.key_index),
            // Short runs stay in the list, so that rows keep their order.
            ranges: if lock == Lock::None { Ranges::Exact } else { Ranges::Locking(32) },
            and: None,
            setting: None,
            lock,
            projection,
            limit: None,
            stride: &self.stride,
        }
    }
}

impl<'a> Lookup<'a> {
    pub fn read(self, keys: Tuples) -> Reader<'a> {
        Reader { lookup: self, keys, asked: 0, requests: VecDeque::new(), brought: (0, 0), late: VecDeque::new() }
    }

    /// `keys` is a condition that names the values of `by`.
    pub fn statement(&self, columns: &str, keys: &str) -> String {
        let from = match self.index {
            Some(index) => self.access.rows_through(index, self.by, keys, self.and, self.lock),
            None => format!(
                "{} WHERE {}",
                ident(&self.access.layout.table),
                [keys].into_iter().chain(self.and).join(" AND ")
            ),
        };
        let limit = self.limit.map_or(String::new(), |rows| format!(" LIMIT {rows}"));
        format!("SELECT {columns} FROM {from}{limit}{}", self.lock.sql())
    }

    fn whole(&self) -> bool {
        self.projection == Projection::Rows
    }

    fn fields(&self) -> &'a [Field] {
        let layout = &self.access.layout;
        if self.whole() { &layout.fields } else { &layout.fields[..layout.link_width] }
    }

    fn requests<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> VecDeque<String> {
        let requests = self.access.server.requests(self.statements(keys).into_iter());
        requests.map(|(sql, _)| self.setting.map(|setting| setting.around(&sql)).unwrap_or(sql)).collect()
    }

    pub(super) fn statements<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Vec<String> {
        let layout = &self.access.layout;
        let zone = if self.setting.is_some() { Zone::Local } else { Zone::Utc };
        // The key comes first, and must: sqlx takes a first column of 16 MiB for the end of the result.
        let mut columns = self.fields().iter().map(|field| field.select("", zone)).join(", ");
        if self.projection == Projection::Sizes {
            columns += &format!(", {}", layout.fields.iter().map(|field| field.size("")).join(" + "));
        }
        let most_keys = self.index.map_or(usize::MAX, |index| self.access.most_keys(index, self.by, self.lock));
        let conditions = Matcher { zone, most_keys, ..self.access.matcher(self.by, self.ranges) }.conditions(keys);
        conditions.iter().map(|keys| self.statement(&columns, &keys.sql)).collect()
    }

    pub(super) fn push_row(&self, answer: &TextRow, rows: &mut Tuples) -> mysql::Result<()> {
        let fields = self.fields();
        for (place, field) in fields.iter().enumerate() {
            field.push_exact(answer.bytes(place), rows)?;
        }
        if self.projection == Projection::Sizes {
            rows.push_value(answer.bytes(fields.len()));
        }
        rows.end();
        Ok(())
    }
}

pub struct Reader<'a> {
    lookup: Lookup<'a>,
    keys: Tuples,
    asked: usize,
    requests: VecDeque<String>,
    /// The keys that those requests ask for, and the bytes that they have brought so far.
    brought: (usize, usize),
    /// The keys of rows that did not fit their page, a page's worth to an entry.
    late: VecDeque<Tuples>,
}

impl Reader<'_> {
    /// The next rows, which may be none. The transaction must hold locks or a snapshot, since a row may be read twice.
    pub async fn next(&mut self, connection: &mut Connection) -> mysql::Result<Option<Tuples>> {
        let lookup = self.lookup;
        let mut rows = Tuples::default();
        if let Some(keys) = self.late.pop_front() {
            for request in lookup.access.by_key(lookup.projection, Lock::None).requests(keys.iter()) {
                mysql::for_each(connection, request, |answer| lookup.push_row(answer, &mut rows)).await?;
            }
        } else if let Some(request) = self.next_request() {
            self.fetch(connection, request, &mut rows).await?;
        } else {
            return Ok(None);
        }
        if rows.size() > MOST_PAGE_BYTES {
            mysql::release_buffers(connection).await?;
        }
        if lookup.whole() {
            rows = json::annotate(connection, lookup.access, rows).await?;
        }
        Ok(Some(rows))
    }

    /// How many rows are known to be still to come.
    pub fn waiting(&self) -> usize {
        self.late.iter().map(Tuples::len).sum()
    }

    fn next_request(&mut self) -> Option<String> {
        if self.requests.is_empty() && self.asked < self.keys.len() {
            let wanted = if self.lookup.whole() { self.lookup.stride.keys() } else { 10_000 };
            let end = self.keys.len().min(self.asked + wanted);
            self.requests = self.lookup.requests(self.keys.range(self.asked..end));
            self.brought = (end - self.asked, 0);
            self.asked = end;
        }
        self.requests.pop_front()
    }

    async fn fetch(&mut self, connection: &mut Connection, request: String, rows: &mut Tuples) -> mysql::Result<()> {
        let Self { lookup, late, .. } = self;
        let (mut late_bytes, mut room) = (0, 0usize);
        mysql::for_each(connection, request, |answer| {
            if rows.size() < MOST_PAGE_BYTES || !lookup.whole() {
                return lookup.push_row(answer, rows);
            }
            let size = (0..lookup.fields().len()).map(|place| 1 + answer.bytes(place).map_or(0, <[u8]>::len)).sum();
            if size > room {
                late.push_back(Tuples::default());
                room = PAGE_BYTES;
            }
            (late_bytes, room) = (late_bytes + size, room.saturating_sub(size));
            lookup.access.push_key(answer, 0, late.back_mut().expect("there is no room until one is added"))
        })
        .await?;
        self.brought.1 += rows.size() + late_bytes;
        if lookup.whole() && self.requests.is_empty() {
            lookup.stride.record(self.brought.0, self.brought.1);
        }
        Ok(())
    }
}
