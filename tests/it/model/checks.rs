//! What must hold of the source, the archive and its versions tables, all read with plain SQL.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::schema::{Column, RowId};
use super::trial::Trial;
use crate::harness::*;

/// A row as it was at one time. Each write to a row adds one to `edits`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub row: RowId,
    pub edits: usize,
    /// Of the columns that its table started with, since the archive and its versions tables always have those.
    pub values: Vec<String>,
}

impl Trial<'_> {
    /// What must hold after every run, however it ended.
    pub fn assert_nothing_lost_or_split(&self) {
        let w = &self.w;
        let (truth, source, archive) = (w.rows(&self.mirror.db), w.rows(&w.source), w.rows(&w.destination));
        assert_eq!(&source - &truth, Rows::new(), "rows of the source have changed, or deleted ones have come back");
        assert_eq!(&(&truth - &source) - &archive, Rows::new(), "rows are LOST");
        for (at, link) in self.schema.links() {
            let orphans =
                format!("t{at} c WHERE {} IS NOT NULL AND NOT {}", link.columns[0], self.schema.has_parent(link));
            assert_eq!(w.source.count(&orphans), 0, "a family is split: {orphans}");
        }
        self.assert_versions_kept();
    }

    pub fn assert_versions_kept(&self) {
        let lost = &(&self.must_keep - &self.archived()) - &self.in_versions_tables("TRUE");
        assert!(lost.is_empty(), "versions are LOST: {lost:?}");
    }

    /// Once the job is done, all that it selects has left, and the archive has no other row without a reason.
    pub fn assert_exactly_the_right_rows_left(&self) {
        assert_eq!(self.w.source.count("t0 WHERE old"), 0, "roots that qualify are still in the source");
        let (departed, links) = (self.departed(), self.links_in_archive());
        let old = ids(&self.w.destination, "SELECT 0, n FROM t0 WHERE old");
        let has_parent_in = |rows: &BTreeSet<RowId>, row: RowId| {
            links.iter().any(|(child, parent)| *child == row && rows.contains(parent))
        };
        let all = self.rows_of(&self.w.destination);
        let strays = departed.iter().filter(|&&row| !old.contains(&row) && !has_parent_in(&all, row)).collect_vec();
        assert!(strays.is_empty(), "rows went that nothing selected: {strays:?}");
        if self.is_in_doubt {
            return;
        }
        // `copy-only` leaves copies of the families whose root was deleted or no longer matches.
        let stale = &all - &departed;
        for copy in self.archived().iter().filter(|copy| stale.contains(&copy.row)) {
            assert!(self.copied.contains(copy), "the archive has a row that never left the source: {copy:?}");
            assert!(!has_parent_in(&departed, copy.row), "an outdated copy is in an archived family: {copy:?}");
        }
    }

    /// Whether a copy that recovery could not take back is linked with a row that has left. A restore cannot tell that
    /// copy from the rest of the family.
    pub fn has_doubtful_family(&self) -> bool {
        let departed = self.departed();
        let is_mixed = |(child, parent): &(RowId, RowId)| departed.contains(child) != departed.contains(parent);
        self.is_in_doubt && self.links_in_archive().iter().any(is_mixed)
    }

    /// The rows that Rowferry has taken from the source.
    pub fn departed(&self) -> BTreeSet<RowId> {
        &self.rows_of(&self.mirror.db) - &self.rows_of(&self.w.source)
    }

    pub fn on_both_sides(&self) -> Vec<RowId> {
        (&self.rows_of(&self.w.source) & &self.rows_of(&self.w.destination)).into_iter().collect()
    }

    /// Each row, with the number of its edits.
    pub fn edits_in(&self, side: &Db) -> BTreeSet<(RowId, usize)> {
        let query = (0..self.schema.tables.len()).map(|at| format!("SELECT {at}, n, edits FROM t{at}")).join("; ");
        side.sql(&query).iter().map(|row| (id(row), row[2].parse().unwrap())).collect()
    }

    /// What the archive's own tables hold.
    pub fn archived(&self) -> BTreeSet<Version> {
        self.versions((0..self.schema.tables.len()).map(|at| (at, format!("t{at}"))))
    }

    pub fn in_versions_tables(&self, condition: &str) -> BTreeSet<Version> {
        let present = self.w.destination.column("SHOW TABLES");
        let tables = (0..self.schema.tables.len()).map(|at| (at, format!("t{at}__versions")));
        let tables = tables.filter(|(_, name)| present.contains(name));
        self.versions(tables.map(|(at, name)| (at, format!("{name} WHERE {condition}"))))
    }

    fn versions(&self, tables: impl Iterator<Item = (usize, String)>) -> BTreeSet<Version> {
        let select = |(at, from): (usize, String)| {
            format!("; SELECT {at}, n, edits, {} FROM {from}", self.first_columns[at].iter().map(exact).join(", "))
        };
        let rows = self.w.destination.sql(&format!("SET sql_mode = ''{}", tables.map(select).join("")));
        let version =
            |row: &Vec<String>| Version { row: id(row), edits: row[2].parse().unwrap(), values: row[3..].to_vec() };
        rows.iter().map(version).collect()
    }

    fn rows_of(&self, side: &Db) -> BTreeSet<RowId> {
        ids(side, &(0..self.schema.tables.len()).map(|at| format!("SELECT {at}, n FROM t{at}")).join("; "))
    }

    /// Each child with its parent, where the archive has both.
    pub fn links_in_archive(&self) -> Vec<(RowId, RowId)> {
        let queries = self.schema.links().map(|(at, link)| {
            let (parent, join) = (link.parent, link.join_condition());
            format!("; SELECT {at}, c.n, {parent}, p.n FROM t{at} c JOIN t{parent} p ON {join}")
        });
        let rows = self.w.destination.sql(&format!("DO 0{}", { queries }.join("")));
        rows.iter().map(|row| (id(row), id(&row[2..]))).collect()
    }
}

fn ids(side: &Db, query: &str) -> BTreeSet<RowId> {
    side.sql(query).iter().map(|row| id(row)).collect()
}

fn id(values: &[String]) -> RowId {
    (values[0].parse().unwrap(), values[1].parse().unwrap())
}

/// An expression that differs whenever the stored value does.
fn exact(Column { name, kind }: &Column) -> String {
    match kind.sql.split(['(', ' ']).next() {
        Some("FLOAT" | "DOUBLE") => format!("CAST({name} AS DOUBLE)"),
        Some("ENUM" | "SET") => format!("CAST({name} AS UNSIGNED)"),
        _ => format!("LEFT(MD5(CAST({name} AS BINARY)), 12)"),
    }
}
