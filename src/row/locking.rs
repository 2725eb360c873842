//! Locking reads that lock only the rows that they ask for.
//!
//! FORCE INDEX prevents a table scan, but not a full index scan. If the index covers every column that a statement
//! reads, and the table is small compared with the list of keys, both servers scan the whole index. Such a scan waits
//! for any row that the application has locked, and through a secondary index it keeps every row locked until the
//! commit.

use itertools::Itertools;

use super::{Field, Lock, TableAccess};
use crate::mysql::ident;

impl TableAccess {
    /// Switches to one key per statement, which is the only way to prevent a scan of an index that covers all of a
    /// table's columns. That is several times slower, and such a scan keeps no locks, so call this only after a
    /// statement has had to wait for one of the application's locks.
    pub fn avoid_scans(&self) {
        self.avoids_scans.set(true);
    }

    /// The maximum number of keys that one statement may look up through the index.
    pub fn max_keys(&self, index: &str, by: &[Field], lock: Lock) -> usize {
        let may_scan = lock != Lock::None && !self.non_indexed_columns.contains_key(index) && !self.uses_join(by, lock);
        if may_scan && self.avoids_scans.get() { 1 } else { usize::MAX }
    }

    fn uses_join(&self, by: &[Field], lock: Lock) -> bool {
        lock == Lock::Update && by != self.layout.key_fields()
    }

    /// The SQL after FROM that selects the rows matching `condition`, which is on the fields `by`, and also `and` if it
    /// is given.
    pub fn table_and_condition(
        &self,
        index: &str,
        by: &[Field],
        condition: &str,
        and: Option<&str>,
        lock: Lock,
    ) -> String {
        let table = self.table_with_index(index);
        let and = and.map_or(String::new(), |and| format!(" AND {and}"));
        let plain = format!("{table} WHERE {condition}{and}");
        match self.non_indexed_columns.get(index).filter(|_| lock != Lock::None) {
            // Naming a column that the index does not cover prevents the scan, although the server never evaluates this
            // term.
            Some(column) => format!("{plain} AND ({} IS NULL OR TRUE)", ident(column)),
            // A join looks up each value separately. Its derived table is read without locks, and so misses a value
            // whose only row is not committed yet. That is why it is not used with a shared lock, whose purpose is to
            // wait for such rows.
            None if self.uses_join(by, lock) => {
                let named =
                    || by.iter().enumerate().map(|(position, field)| (field.column(""), format!("`.{position}`")));
                let values = named().map(|(column, alias)| format!("{column} AS {alias}")).join(", ");
                let same = named().map(|(column, alias)| format!("{column} = {alias}")).join(" AND ");
                format!("(SELECT DISTINCT {values} FROM {plain}) AS `.values` STRAIGHT_JOIN {table} ON {same}{and}")
            }
            None => plain,
        }
    }
}
