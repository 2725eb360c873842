use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::{Field, Layout, Matcher, PageSizer, Ranges, Tuples, Zone};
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

/// A table on one server, and the information needed to look up its rows by key.
#[derive(Debug)]
pub struct TableAccess {
    pub layout: Rc<Layout>,
    pub server: Server,
    pub key_index: String,
    /// The positions of the key's fields, in the column order of that index.
    pub key_order: Vec<usize>,
    pub page_sizer: PageSizer,
    /// For each index, by name: one column that it does not cover. `locking.rs` explains why this is needed.
    pub(super) non_indexed_columns: HashMap<String, String>,
    pub(super) avoids_scans: Cell<bool>,
    /// A query that is read in place of the table.
    derived_table: Option<String>,
}

impl TableAccess {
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
        let not_covered = |index: &Index| Some((index.name.clone(), non_indexed_column(table, index)?));
        let non_indexed_columns = table.indexes.iter().filter_map(not_covered).collect();
        Self {
            key_index: String::new(),
            key_order: Vec::new(),
            layout,
            server,
            page_sizer: PageSizer::default(),
            non_indexed_columns,
            avoids_scans: Cell::new(false),
            derived_table: None,
        }
    }

    /// For reading by key, without locks, from a query that returns rows with the columns of `table`.
    pub fn for_query(layout: Rc<Layout>, table: &Table, server: Server, query: String) -> Self {
        Self { derived_table: Some(query), ..Self::without_key(layout, table, server) }
    }

    /// The table and one of its indexes, for a FROM clause.
    pub(super) fn table_with_index(&self, index: &str) -> String {
        match &self.derived_table {
            Some(query) => format!("({query}) AS {}", ident(&self.layout.table)),
            None => format!("{} FORCE INDEX ({})", ident(&self.layout.table), ident(index)),
        }
    }

    /// The table and the index of its key, for a FROM clause.
    pub fn table_with_key_index(&self) -> String {
        self.table_with_index(&self.key_index)
    }

    pub fn matcher<'a>(&self, fields: &'a [Field], ranges: Ranges) -> Matcher<'a> {
        let max_bytes = self.server.request_bytes() / 4;
        Matcher { fields, qualifier: "", zone: Zone::Utc, ranges, max_keys: usize::MAX, max_bytes }
    }

    pub fn key_matcher(&self, ranges: Ranges) -> Matcher<'_> {
        self.matcher(self.layout.key_fields(), ranges)
    }

    pub fn select_key(&self, qualifier: &str, zone: Zone) -> String {
        self.layout.key_fields().iter().map(|field| field.select(qualifier, zone)).join(", ")
    }

    /// Adds the key that [`Self::select_key`] selected, which starts at column `first` of the result row.
    pub fn push_key(&self, result_row: &TextRow, first: usize, keys: &mut Tuples) -> mysql::Result<()> {
        for (position, field) in self.layout.key_fields().iter().enumerate() {
            field.push_exact(result_row.bytes(first + position), keys)?;
        }
        keys.end();
        Ok(())
    }
}

/// A stored column that the index does not cover. A secondary index also covers the table's primary key.
fn non_indexed_column(table: &Table, index: &Index) -> Option<String> {
    let covers = |index: &Index, name: &str| index.columns.iter().any(|column| column.eq_ignore_ascii_case(name));
    let not_covered = |name: &str| !covers(index, name) && !table.keys().next().is_some_and(|key| covers(key, name));
    table.columns.iter().find(|column| !column.generated && not_covered(&column.name)).map(|column| column.name.clone())
}
