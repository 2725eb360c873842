//! Locking reads that touch only the rows that they name.
//!
//! FORCE INDEX rules out a scan of the table, but not of the index. Where the index holds every column that a
//! statement reads and the table is small beside the list of keys, both servers scan all of it. That waits for any row
//! that the application holds, and through a secondary index it keeps every row locked until the commit.

use itertools::Itertools;

use super::{Access, Field, Lock};
use crate::mysql::ident;
use crate::schema::{Index, Table};

/// A stored column that the index does not hold. A secondary index holds the table's key as well.
pub(super) fn column_outside(table: &Table, index: &Index) -> Option<String> {
    let holds = |index: &Index, name: &str| index.columns.iter().any(|column| column.eq_ignore_ascii_case(name));
    let outside = |name: &str| !holds(index, name) && !table.keys().next().is_some_and(|key| holds(key, name));
    table.columns.iter().find(|column| !column.generated && outside(&column.name)).map(|column| column.name.clone())
}

impl Access {
    /// Nothing stops a scan of an index that holds all of a table's columns, except asking for one key at a time. That
    /// is several times slower, and such a scan keeps no lock, so it is left until the application has been in the way.
    pub fn avoid_scans(&self) {
        self.avoids_scans.set(true);
    }

    /// The most keys that one statement may name through the index.
    pub fn most_keys(&self, index: &str, by: &[Field], lock: Lock) -> usize {
        let may_scan = lock != Lock::None && !self.columns_outside.contains_key(index) && !self.joins(by, lock);
        if may_scan && self.avoids_scans.get() { 1 } else { usize::MAX }
    }

    fn joins(&self, by: &[Field], lock: Lock) -> bool {
        lock == Lock::Update && by != self.layout.key_fields()
    }

    /// What follows FROM, for the rows that `condition` names by the fields `by`, and that meet `and` if there is one.
    pub fn rows_through(&self, index: &str, by: &[Field], condition: &str, and: Option<&str>, lock: Lock) -> String {
        let table = self.through(index);
        let and = and.map_or(String::new(), |and| format!(" AND {and}"));
        let plain = format!("{table} WHERE {condition}{and}");
        match self.columns_outside.get(index).filter(|_| lock != Lock::None) {
            // Naming the column is enough, though the server never evaluates this.
            Some(column) => format!("{plain} AND ({} IS NULL OR TRUE)", ident(column)),
            // A join looks each value up. It finds the values without locks, and so misses one whose only row is not
            // committed yet: a shared lock is for waiting on just those.
            None if self.joins(by, lock) => {
                let named = || by.iter().enumerate().map(|(place, field)| (field.column(""), format!("`.{place}`")));
                let values = named().map(|(column, alias)| format!("{column} AS {alias}")).join(", ");
                let same = named().map(|(column, alias)| format!("{column} = {alias}")).join(" AND ");
                format!("(SELECT DISTINCT {values} FROM {plain}) AS `.values` STRAIGHT_JOIN {table} ON {same}{and}")
            }
            None => plain,
        }
    }
}
