use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::{Field, Layout, Matcher, Ranges, Stride, Tuples, Zone, locking};
use crate::mysql::{self, Server, TextRow, ident};
use crate::schema::{Index, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    None,
    Share,
    Update,
}

impl Lock {
    pub fn sql(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Share => " LOCK IN SHARE MODE",
            Self::Update => " FOR UPDATE",
        }
    }
}

/// A table on one server, and how its rows are reached by key.
#[derive(Debug)]
pub struct Access {
    pub layout: Rc<Layout>,
    pub server: Server,
    pub key_index: String,
    /// The key's fields in the order of that index.
    pub key_order: Vec<usize>,
    pub stride: Stride,
    /// By index: a column that it does not hold.
    pub(super) columns_outside: HashMap<String, String>,
    pub(super) avoids_scans: Cell<bool>,
    /// A query that stands in for the table.
    stand_in: Option<String>,
}

impl Access {
    pub fn new(layout: Rc<Layout>, table: &Table, server: Server) -> mysql::Result<Self> {
        let names = layout.key_names();
        let index = table.unique_index(&names).ok_or_else(|| {
            mysql::Error::unexpected(format!("table {} has no unique key on ({})", table.name, names.join(", ")))
        })?;
        let key_order = index.columns.iter().filter_map(|column| layout.position(column)).collect();
        Ok(Self { key_index: index.name.clone(), key_order, ..Self::without_key(layout, table, server) })
    }

    /// For a table that is only ever read through a relation's index.
    pub fn without_key(layout: Rc<Layout>, table: &Table, server: Server) -> Self {
        let outside = |index: &Index| Some((index.name.clone(), locking::column_outside(table, index)?));
        let columns_outside = table.indexes.iter().filter_map(outside).collect();
        Self {
            key_index: String::new(),
            key_order: Vec::new(),
            layout,
            server,
            stride: Stride::default(),
            columns_outside,
            avoids_scans: Cell::new(false),
            stand_in: None,
        }
    }

    /// For reading by key, without locks, from a query that gives rows with the columns of `table`.
    pub fn through_query(layout: Rc<Layout>, table: &Table, server: Server, query: String) -> Self {
        Self { stand_in: Some(query), ..Self::without_key(layout, table, server) }
    }

    /// The table and one of its indexes, for a FROM clause.
    pub(super) fn through(&self, index: &str) -> String {
        match &self.stand_in {
            Some(query) => format!("({query}) AS {}", ident(&self.layout.table)),
            None => format!("{} FORCE INDEX ({})", ident(&self.layout.table), ident(index)),
        }
    }

    /// The table and the index of its key, for a FROM clause.
    pub fn through_key(&self) -> String {
        self.through(&self.key_index)
    }

    pub fn matcher<'a>(&self, fields: &'a [Field], ranges: Ranges) -> Matcher<'a> {
        let most_bytes = self.server.request_bytes() / 4;
        Matcher { fields, qualifier: "", zone: Zone::Utc, ranges, most_keys: usize::MAX, most_bytes }
    }

    pub fn key_matcher(&self, ranges: Ranges) -> Matcher<'_> {
        self.matcher(self.layout.key_fields(), ranges)
    }

    pub fn select_key(&self, qualifier: &str, zone: Zone) -> String {
        self.layout.key_fields().iter().map(|field| field.select(qualifier, zone)).join(", ")
    }

    /// Adds the key that [`Self::select_key`] put in an answer, starting at the column `first`.
    pub fn push_key(&self, answer: &TextRow, first: usize, keys: &mut Tuples) -> mysql::Result<()> {
        for (place, field) in self.layout.key_fields().iter().enumerate() {
            field.push_exact(answer.bytes(first + place), keys)?;
        }
        keys.end();
        Ok(())
    }
}
