use std::collections::BTreeSet;

use itertools::Itertools;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::mirror::Mirror;
use super::schema::{Link, RowId, Schema, Table};
use crate::catalogue::keys::MOST_KEYS;
use crate::harness::{Db, Session};

/// Each table starts with the rows 1 to this.
pub const ROWS: usize = 24;

/// An application that inserts, updates, re-parents, closes, reopens and deletes rows.
pub struct Writer {
    session: Session,
    mirror: Mirror,
    /// One that does not wait for a lock can write while the proxy holds a statement of the run.
    waits: bool,
    deletes_roots: bool,
}

impl Writer {
    pub fn new(source: &Db, mirror: &Mirror, waits: bool, deletes_roots: bool) -> Self {
        let mut session = source.session();
        session.sql("SET sql_mode = 'ALLOW_INVALID_DATES', innodb_lock_wait_timeout = 1; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
        Self { session, mirror: mirror.clone(), waits, deletes_roots }
    }

    /// Tries one write, to one of the `favourites` if it can.
    pub fn write(&mut self, schema: &Schema, favourites: &[RowId], rng: &mut StdRng) {
        let any = (schema.random_table(rng), rng.random_range(1..=ROWS));
        let (at, n) = favourites.choose(rng).copied().filter(|&(at, _)| Some(at) != schema.anchor).unwrap_or(any);
        let table = &schema.tables[at];
        match rng.random_range(0..5) {
            0 => self.insert(schema, at, rng),
            1 if !table.links.is_empty() => {
                let (link, mut parents) = (table.links.choose(rng).unwrap(), Vec::new());
                let parent = parent_key(schema, link, random_parent(link, at, n, rng), &mut parents);
                let change = link.columns.iter().zip(parent).map(|(column, value)| format!("{column} = {value}"));
                self.update((at, n), &{ change }.join(", "), &parents);
            }
            2 => self.update((0, n), "old = NOT old", &[]),
            3 if at > 0 || self.deletes_roots => self.delete(schema, (at, n)),
            _ => {
                if let Some(column) = table.values.choose(rng) {
                    self.update((at, n), &format!("{} = {}", column.name, column.kind.value(rng)), &[]);
                }
            }
        }
    }

    pub fn insert(&mut self, schema: &Schema, at: usize, rng: &mut StdRng) {
        let (n, mut parents) = (rng.random_range(ROWS + 1..=MOST_KEYS), Vec::new());
        let mut sql = format!("INSERT INTO @.t{at} VALUES {}", row(schema, at, n, &mut parents, rng));
        if let Some(anchor) = schema.anchor.filter(|_| at == 0) {
            sql += &format!("; INSERT INTO @.t{anchor} VALUES {}", row(schema, anchor, n, &mut Vec::new(), rng));
        }
        self.transaction(|writer| Ok(writer.lock(&parents)?.then_some((sql, Some((at, n))))));
    }

    /// `parents` must exist: an application without constraints locks the rows that it refers to.
    pub fn update(&mut self, (at, n): RowId, change: &str, parents: &[RowId]) {
        let sql = format!("UPDATE @.t{at} SET edits = edits + 1, {change} WHERE n = {n}");
        self.transaction(|writer| Ok((writer.lock(&[(at, n)])? && writer.lock(parents)?).then_some((sql, None))));
    }

    /// Deletes a row with all that refers to it, unless some of that is in the archive.
    fn delete(&mut self, schema: &Schema, row: RowId) {
        self.transaction(|writer| {
            let (mut pending, mut rows) = (vec![row], BTreeSet::new());
            while let Some(row) = pending.pop() {
                if !writer.lock(&[row])? {
                    return Ok(None);
                }
                rows.insert(row);
                pending.extend(writer.children(schema, row)?);
            }
            let sql = rows.iter().rev().map(|(at, n)| format!("DELETE FROM @.t{at} WHERE n = {n}")).join("; ");
            Ok(Some((sql, None)))
        });
    }

    fn children(&mut self, schema: &Schema, (at, n): RowId) -> sqlx::Result<Vec<RowId>> {
        let (mirror, mut children) = (&self.mirror.db.name, Vec::new());
        for (child, link) in schema.links().filter(|(_, link)| link.parent == at) {
            let join = link.join_condition();
            let sql = format!("SELECT c.n FROM {mirror}.t{child} c JOIN {mirror}.t{at} p ON {join} WHERE p.n = {n}");
            children.extend(self.session.try_sql(&sql)?.iter().map(|row| (child, row[0].parse().unwrap())));
        }
        Ok(children)
    }

    /// Says whether the source has all of the rows.
    fn lock(&mut self, rows: &[RowId]) -> sqlx::Result<bool> {
        let wait = if self.waits { "" } else { "NOWAIT" };
        let locks = rows.iter().map(|(at, n)| format!("SELECT old FROM t{at} WHERE n = {n} FOR UPDATE {wait}"));
        Ok(rows.is_empty() || self.session.try_sql(&{ locks }.join("; "))?.len() == rows.len())
    }

    /// `prepare` takes the locks. It gives the statements, in which `@.` stands for the schema, and the row that is new.
    fn transaction(&mut self, prepare: impl FnOnce(&mut Self) -> sqlx::Result<Option<(String, Option<RowId>)>>) {
        self.session.sql("BEGIN");
        let written = prepare(self).and_then(|write| {
            let Some((sql, new_row)) = write else { return Ok(Vec::new()) };
            let mirrored = self.mirror.statements(&sql, new_row);
            self.session.try_sql(&format!("{mirrored}; {}; COMMIT", sql.replace("@.", "")))
        });
        if let Err(error) = written {
            // A taken key, a lock or a deadlock.
            let number =
                error.as_database_error().map(|e| e.downcast_ref::<sqlx::mysql::MySqlDatabaseError>().number());
            assert!(matches!(number, Some(1062 | 1205 | 1213 | 3572)), "{error}");
        }
        self.session.sql("ROLLBACK");
    }
}

/// The values of a new row. Adds its parents to `needs`.
pub fn row(schema: &Schema, at: usize, n: usize, needs: &mut Vec<RowId>, rng: &mut StdRng) -> String {
    let Table { key, links, values, .. } = &schema.tables[at];
    let is_anchor = schema.anchor == Some(at);
    let mut parts = vec![format!("{n}, {}, 0", rng.random_bool(0.6))];
    parts.extend(key.values(n));
    for link in links {
        let parent = if is_anchor { Some(n) } else { random_parent(link, at, n, rng) };
        parts.extend(parent_key(schema, link, parent, needs));
    }
    parts.extend(values.iter().map(|column| column.kind.value(rng)));
    format!("({})", parts.join(", "))
}

fn random_parent(link: &Link, child: usize, n: usize, rng: &mut StdRng) -> Option<usize> {
    let (highest, chance) = if link.parent == child { (ROWS.min(n - 1), 0.4) } else { (ROWS, 0.85) };
    (highest > 0 && rng.random_bool(chance)).then(|| rng.random_range(1..=highest))
}

fn parent_key(schema: &Schema, link: &Link, parent: Option<usize>, needs: &mut Vec<RowId>) -> Vec<String> {
    needs.extend(parent.map(|n| (link.parent, n)));
    parent.map_or_else(|| vec!["NULL".to_owned(); link.columns.len()], |n| schema.tables[link.parent].key.values(n))
}
