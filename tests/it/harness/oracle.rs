//! Judges a run by the rows on both sides, read with plain SQL that shares nothing with the product's codec.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Db, Outcome, World};

/// Each row as `table(value, value, ..)`, in a form that differs whenever a stored value does.
pub type Rows = BTreeSet<String>;

/// What the source held before the run, and the part of it that is to go.
#[derive(Default)]
pub struct Expectation {
    pub before: Rows,
    pub selected: Rows,
}

fn exact(column: &str, data_type: &str) -> String {
    let c = format!("`{column}`");
    match data_type {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" => format!("{c} + 0"),
        "enum" | "set" | "bit" => format!("CAST({c} AS UNSIGNED)"),
        "float" | "double" => format!("CAST({c} AS DOUBLE)"),
        "timestamp" => format!("UNIX_TIMESTAMP({c})"),
        "date" | "datetime" | "time" | "year" => format!("CAST({c} AS CHAR)"),
        _ => format!("IF(LENGTH({c}) > 40, MD5(CAST({c} AS BINARY)), CONCAT('x', HEX(CAST({c} AS BINARY))))"),
    }
}

impl World {
    /// Every row of the world's tables on one side, by the columns that the source has.
    pub fn rows(&self, side: &Db) -> Rows {
        self.rows_where(side, &self.tables.iter().map(|table| (table.as_str(), "TRUE")).collect_vec())
    }

    /// The rows that meet a condition, for each table given.
    pub fn rows_where(&self, side: &Db, conditions: &[(&str, &str)]) -> Rows {
        let columns = self.source.sql(&format!(
            "SELECT table_name, column_name, data_type FROM information_schema.columns
             WHERE table_schema = '{}' ORDER BY column_name",
            self.source.name
        ));
        let queries = conditions.iter().map(|(table, condition)| {
            let values = columns.iter().filter(|c| c[0] == *table).map(|c| exact(&c[1], &c[2])).join(", ");
            format!("SELECT '{table}', {values} FROM `{table}` WHERE {condition}")
        });
        let rows = side.sql(&format!("SET sql_mode = ''; {}", { queries }.join("; ")));
        rows.iter().map(|row| format!("{}({})", row[0], row[1..].join(", "))).collect()
    }

    /// Records the source as it is now, and which of its rows are to go: a condition for each table that has some.
    #[track_caller]
    pub fn expect(&mut self, conditions: &[(&str, &str)]) {
        let (before, selected) = (self.rows(&self.source), self.rows_where(&self.source, conditions));
        assert!(!selected.is_empty(), "the test selects nothing");
        self.expected = Expectation { before, selected };
    }

    pub fn expect_everything(&mut self) {
        let before = self.rows(&self.source);
        self.expected = Expectation { selected: before.clone(), before };
    }

    /// What must hold at any instant: the other rows are in the source, and each selected row is on some side.
    /// Gives the rows of the source and of the archive.
    #[track_caller]
    pub fn assert_unharmed(&self) -> (Rows, Rows) {
        // In this order, since rows travel from the first to the second.
        let (source, archive) = (self.rows(&self.source), self.rows(&self.destination));
        assert_none(&(&self.staying() - &source), "unselected rows are gone from the source, or changed", "");
        assert_none(&(&(&self.expected.selected - &source) - &archive), "rows are LOST or changed", "");
        (source, archive)
    }

    /// The run succeeded, and exactly the expected rows went from the source to the archive.
    #[track_caller]
    pub fn assert_moved(&self, run: &Outcome) {
        let (source, archive) = self.assert_unharmed();
        run.assert_ok();
        assert_same(&source, &self.staying(), "source", run);
        assert_same(&archive, &self.expected.selected, "archive", run);
    }

    /// The run succeeded, the source is as it was, and the archive holds exactly the expected rows.
    #[track_caller]
    pub fn assert_copied(&self, run: &Outcome) {
        assert_same(&self.rows(&self.source), &self.expected.before, "source", run);
        run.assert_ok();
        assert_same(&self.rows(&self.destination), &self.expected.selected, "archive", run);
    }

    /// The run succeeded, exactly the expected rows left the source, and the archive is empty.
    #[track_caller]
    pub fn assert_purged(&self, run: &Outcome) {
        run.assert_ok();
        assert_same(&self.rows(&self.source), &self.staying(), "source", run);
        assert_same(&self.rows(&self.destination), &Rows::new(), "archive", run);
    }

    /// The run ended with this exit code and all these words, and the source is as it was.
    #[track_caller]
    pub fn assert_refused(&self, run: &Outcome, code: i32, words: &[&str]) {
        assert_same(&self.rows(&self.source), &self.expected.before, "source", run);
        run.assert_code(code);
        for word in words {
            run.assert_says(word);
        }
    }

    fn staying(&self) -> Rows {
        assert!(!self.expected.before.is_empty(), "call expect before the run");
        &self.expected.before - &self.expected.selected
    }
}

#[track_caller]
fn assert_same(found: &Rows, expected: &Rows, side: &str, run: &Outcome) {
    assert_none(&(expected - found), &format!("rows are missing from the {side}"), run);
    assert_none(&(found - expected), &format!("rows should not be in the {side}"), run);
}

#[track_caller]
fn assert_none(rows: &Rows, fault: &str, run: impl std::fmt::Display) {
    assert!(rows.is_empty(), "{} {fault}:\n  {}\n{run}", rows.len(), rows.iter().take(5).join("\n  "));
}
