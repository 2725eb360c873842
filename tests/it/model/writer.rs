use itertools::Itertools;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::schema::{Link, Schema, Table};
use crate::catalogue::keys::MOST_KEYS;
use crate::harness::{Db, Session};

/// Each table starts with the rows 1 to this.
pub const ROWS: usize = 24;

/// An application that inserts, updates, re-parents, closes and reopens rows.
pub struct Writer {
    session: Session,
    mirror: String,
    /// One that does not wait for a lock can write while the proxy holds a statement of the run.
    waits: bool,
    pub acknowledged: usize,
}

impl Writer {
    pub fn new(source: &Db, mirror: &Db, waits: bool) -> Self {
        let mut session = source.session();
        session.sql("SET sql_mode = 'ALLOW_INVALID_DATES', innodb_lock_wait_timeout = 1; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
        Self { session, mirror: mirror.name.clone(), waits, acknowledged: 0 }
    }

    /// Tries one write, to one of the `favourites` if it can: each is a table and a row's number.
    pub fn write(&mut self, schema: &Schema, favourites: &[(usize, usize)], rng: &mut StdRng) {
        let writable = schema.tables.len() - usize::from(schema.anchored);
        let any = (rng.random_range(0..writable), rng.random_range(1..=ROWS));
        let (at, n) = favourites.choose(rng).copied().filter(|&(at, _)| at < writable).unwrap_or(any);
        let table = &schema.tables[at];
        let update = |change: String| format!("UPDATE @.{} SET edits = edits + 1, {change} WHERE n = {n}", table.name);
        // The rows that must exist: an application without constraints locks the parent that it refers to.
        let mut needs = vec![(at, n)];
        let sql = match rng.random_range(0..4) {
            0 => {
                needs.clear();
                let n = rng.random_range(ROWS + 1..=MOST_KEYS);
                let mut sql = format!("INSERT INTO @.{} VALUES {}", table.name, row(schema, at, n, &mut needs, rng));
                if at == 0 && schema.anchored {
                    let anchor = schema.tables.len() - 1;
                    sql +=
                        &format!("; INSERT INTO @.t{anchor} VALUES {}", row(schema, anchor, n, &mut Vec::new(), rng));
                }
                sql
            }
            1 if !table.links.is_empty() => {
                let link = &table.links[rng.random_range(0..table.links.len())];
                let parent = parent_key(schema, link, random_parent(link, at, n, rng), &mut needs);
                update(link.columns.iter().zip(parent).map(|(column, value)| format!("{column} = {value}")).join(", "))
            }
            2 => {
                needs = vec![(0, n)];
                format!("UPDATE @.t0 SET edits = edits + 1, old = NOT old WHERE n = {n}")
            }
            _ => {
                let column = rng.random_range(0..table.values.len());
                update(format!("v{column} = {}", table.values[column].value(rng)))
            }
        };
        match self.try_write(&needs, &sql) {
            Ok(true) => self.acknowledged += 1,
            Ok(false) => drop(self.session.sql("ROLLBACK")),
            Err(error) => {
                // A taken key, a lock or a deadlock.
                let number =
                    error.as_database_error().map(|e| e.downcast_ref::<sqlx::mysql::MySqlDatabaseError>().number());
                assert!(matches!(number, Some(1062 | 1205 | 1213 | 3572)), "{error} in {sql}");
                self.session.sql("ROLLBACK");
            }
        }
    }

    fn try_write(&mut self, needs: &[(usize, usize)], sql: &str) -> sqlx::Result<bool> {
        let wait = if self.waits { "" } else { "NOWAIT" };
        let locks =
            needs.iter().map(|(table, n)| format!("; SELECT old FROM t{table} WHERE n = {n} FOR UPDATE {wait}"));
        if self.session.try_sql(&format!("BEGIN{}", { locks }.join("")))?.len() < needs.len() {
            return Ok(false);
        }
        // The mirror still has the keys that were archived, so none is used twice.
        let mirrored = sql.replace("@.", &format!("{}.", self.mirror));
        self.session.try_sql(&format!("{mirrored}; {}; COMMIT", sql.replace("@.", ""))).map(|_| true)
    }
}

/// The values of a new row. Adds its parents to `needs`.
pub fn row(schema: &Schema, at: usize, n: usize, needs: &mut Vec<(usize, usize)>, rng: &mut StdRng) -> String {
    let Table { key, links, values, .. } = &schema.tables[at];
    let is_anchor = schema.anchored && at == schema.tables.len() - 1;
    let mut parts = vec![format!("{n}, {}, 0", rng.random_bool(0.6))];
    parts.extend(key.values(n));
    for link in links {
        let parent = if is_anchor { Some(n) } else { random_parent(link, at, n, rng) };
        parts.extend(parent_key(schema, link, parent, needs));
    }
    parts.extend(values.iter().map(|kind| kind.value(rng)));
    format!("({})", parts.join(", "))
}

fn random_parent(link: &Link, child: usize, n: usize, rng: &mut StdRng) -> Option<usize> {
    let (highest, chance) = if link.parent == child { (ROWS.min(n - 1), 0.4) } else { (ROWS, 0.85) };
    (highest > 0 && rng.random_bool(chance)).then(|| rng.random_range(1..=highest))
}

fn parent_key(schema: &Schema, link: &Link, parent: Option<usize>, needs: &mut Vec<(usize, usize)>) -> Vec<String> {
    needs.extend(parent.map(|n| (link.parent, n)));
    parent.map_or_else(|| vec!["NULL".to_owned(); link.columns.len()], |n| schema.tables[link.parent].key.values(n))
}
