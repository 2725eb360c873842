//! Reads rows a page at a time, in bounded memory whatever their number and size.

use std::collections::VecDeque;

use itertools::Itertools;

use super::{Field, Lock, Matcher, PAGE_BYTES, PageSizer, Ranges, TableAccess, Tuples, Zone, json_types};
use crate::mysql::{self, Connection, TextRow, ident};

/// Once a page is this large, only the keys of further rows are kept, and those rows are read again for later pages.
pub(super) const MAX_PAGE_BYTES: usize = 3 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Projection {
    /// The key and the columns that relations refer to.
    Links,
    /// The same columns, followed by the row's size in bytes.
    Sizes,
    /// Whole rows.
    Rows,
}

/// The statements that switch a session to the server's own time zone and SQL mode for a filter, and switch it back.
#[derive(Debug, Clone)]
pub struct ClientSettings {
    pub enter: String,
    pub leave: String,
}

impl ClientSettings {
    pub fn wrap(&self, sql: &str) -> String {
        format!("{}; {sql}; {}", self.enter, self.leave)
    }
}

/// Describes a query that reads the rows whose fields `by` have one of a list of values.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub access: &'a TableAccess,
    pub by: &'a [Field],
    pub index: Option<&'a str>,
    pub ranges: Ranges,
    /// An additional condition.
    pub and: Option<&'a str>,
    pub setting: Option<&'a ClientSettings>,
    pub lock: Lock,
    pub projection: Projection,
    /// The maximum number of rows that one statement reads.
    pub limit: Option<usize>,
    pub page_sizer: &'a PageSizer,
}

impl TableAccess {
    /// A lookup for exactly the rows that have the given keys.
    pub fn by_key(&self, projection: Projection, lock: Lock) -> Lookup<'_> {
        Lookup {
            access: self,
            by: self.layout.key_fields(),
            index: Some(&self.key_index),
            // Short sequences of consecutive keys stay in the IN list, so that the rows keep their order.
            ranges: if lock == Lock::None { Ranges::Exact } else { Ranges::Locking(32) },
            and: None,
            setting: None,
            lock,
            projection,
            limit: None,
            page_sizer: &self.page_sizer,
        }
    }
}

impl<'a> Lookup<'a> {
    pub fn read(self, keys: Tuples) -> Reader<'a> {
        Reader {
            lookup: self,
            keys,
            requested_keys: 0,
            requests: VecDeque::new(),
            page_keys: 0,
            page_bytes: 0,
            deferred: VecDeque::new(),
        }
    }

    /// `keys` is the SQL condition on the fields `by`.
    pub fn statement(&self, columns: &str, keys: &str) -> String {
        let from = match self.index {
            Some(index) => self.access.table_and_condition(index, self.by, keys, self.and, self.lock),
            None => format!(
                "{} WHERE {}",
                ident(&self.access.layout.table),
                [keys].into_iter().chain(self.and).join(" AND ")
            ),
        };
        let limit = self.limit.map_or(String::new(), |rows| format!(" LIMIT {rows}"));
        format!("SELECT {columns} FROM {from}{limit}{}", self.lock.sql())
    }

    fn reads_whole_rows(&self) -> bool {
        self.projection == Projection::Rows
    }

    fn fields(&self) -> &'a [Field] {
        let layout = &self.access.layout;
        if self.reads_whole_rows() { &layout.fields } else { &layout.fields[..layout.link_width] }
    }

    fn requests<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> VecDeque<String> {
        let requests = self.access.server.requests(self.statements(keys).into_iter());
        requests.map(|(sql, _)| self.setting.map(|setting| setting.wrap(&sql)).unwrap_or(sql)).collect()
    }

    pub(super) fn statements<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Vec<String> {
        let layout = &self.access.layout;
        let zone = if self.setting.is_some() { Zone::Local } else { Zone::Utc };
        // The key must be the first column, because sqlx mistakes a first column of 16 MiB for the end of the result.
        let mut columns = self.fields().iter().map(|field| field.select("", zone)).join(", ");
        if self.projection == Projection::Sizes {
            columns += &format!(", {}", layout.fields.iter().map(|field| field.size("")).join(" + "));
        }
        let max_keys = self.index.map_or(usize::MAX, |index| self.access.max_keys(index, self.by, self.lock));
        let conditions = Matcher { zone, max_keys, ..self.access.matcher(self.by, self.ranges) }.conditions(keys);
        conditions.iter().map(|keys| self.statement(&columns, &keys.sql)).collect()
    }

    pub(super) fn push_row(&self, result_row: &TextRow, rows: &mut Tuples) -> mysql::Result<()> {
        let fields = self.fields();
        for (index, field) in fields.iter().enumerate() {
            field.push_exact(result_row.bytes(index), rows)?;
        }
        if self.projection == Projection::Sizes {
            rows.push_value(result_row.bytes(fields.len()));
        }
        rows.end();
        Ok(())
    }
}

pub struct Reader<'a> {
    lookup: Lookup<'a>,
    keys: Tuples,
    requested_keys: usize,
    requests: VecDeque<String>,
    /// The number of keys in the current set of requests.
    page_keys: usize,
    /// The bytes that those requests have returned so far.
    page_bytes: usize,
    /// The keys of rows that did not fit in their page. Each entry has the keys for one later page.
    deferred: VecDeque<Tuples>,
}

impl Reader<'_> {
    /// Returns the next page, which may be empty, or `None` at the end. The transaction must hold locks or a snapshot,
    /// because a row may be read twice.
    pub async fn next(&mut self, connection: &mut Connection) -> mysql::Result<Option<Tuples>> {
        let lookup = self.lookup;
        let mut rows = Tuples::default();
        if let Some(keys) = self.deferred.pop_front() {
            for request in lookup.access.by_key(lookup.projection, Lock::None).requests(keys.iter()) {
                mysql::for_each(connection, request, |result_row| lookup.push_row(result_row, &mut rows)).await?;
            }
        } else if let Some(request) = self.next_request() {
            self.fetch(connection, request, &mut rows).await?;
        } else {
            return Ok(None);
        }
        if rows.size() > MAX_PAGE_BYTES {
            mysql::release_buffers(connection).await?;
        }
        if lookup.reads_whole_rows() {
            rows = json_types::add_repairs(connection, lookup.access, rows).await?;
        }
        Ok(Some(rows))
    }

    /// The number of rows that have been found but not yet returned.
    pub fn waiting(&self) -> usize {
        self.deferred.iter().map(Tuples::len).sum()
    }

    fn next_request(&mut self) -> Option<String> {
        if self.requests.is_empty() && self.requested_keys < self.keys.len() {
            let wanted = if self.lookup.reads_whole_rows() { self.lookup.page_sizer.keys() } else { 10_000 };
            let end = self.keys.len().min(self.requested_keys + wanted);
            self.requests = self.lookup.requests(self.keys.range(self.requested_keys..end));
            (self.page_keys, self.page_bytes) = (end - self.requested_keys, 0);
            self.requested_keys = end;
        }
        self.requests.pop_front()
    }

    async fn fetch(&mut self, connection: &mut Connection, request: String, rows: &mut Tuples) -> mysql::Result<()> {
        let Self { lookup, deferred, .. } = self;
        let (mut deferred_bytes, mut free_bytes) = (0, 0usize);
        mysql::for_each(connection, request, |result_row| {
            if rows.size() < MAX_PAGE_BYTES || !lookup.reads_whole_rows() {
                return lookup.push_row(result_row, rows);
            }
            let size = (0..lookup.fields().len()).map(|index| 1 + result_row.bytes(index).map_or(0, <[u8]>::len)).sum();
            if size > free_bytes {
                deferred.push_back(Tuples::default());
                free_bytes = PAGE_BYTES;
            }
            (deferred_bytes, free_bytes) = (deferred_bytes + size, free_bytes.saturating_sub(size));
            lookup.access.push_key(
                result_row,
                0,
                deferred.back_mut().expect("the first deferred row always adds a page"),
            )
        })
        .await?;
        self.page_bytes += rows.size() + deferred_bytes;
        if lookup.reads_whole_rows() && self.requests.is_empty() {
            lookup.page_sizer.record(self.page_keys, self.page_bytes);
        }
        Ok(())
    }
}
