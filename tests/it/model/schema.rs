use itertools::Itertools;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::catalogue::columns::{self, ColumnKind};
use crate::catalogue::keys::{self, KeyKind};
use crate::harness::{Value, With, relation};

/// Tables `t0`, `t1` and so on, of which the first is the root. Each row has a number `n`, from which its key is made.
/// A row refers only to earlier tables, or to a lower number in its own, so rows form no cycle.
pub struct Schema {
    pub tables: Vec<Table>,
    /// Whether the last table has one row for each root, which nobody writes to. A batch then always has a row that is
    /// still identical, so that its copies are known to be its own and no run may end in a conflict.
    pub anchored: bool,
}

pub struct Table {
    pub name: String,
    pub key: KeyKind,
    pub links: Vec<Link>,
    pub values: Vec<ColumnKind>,
}

pub struct Link {
    pub parent: usize,
    pub columns: Vec<String>,
    /// The rule for ON DELETE, if a constraint backs the link.
    pub constraint: Option<&'static str>,
}

impl Schema {
    pub fn random(rng: &mut StdRng) -> Self {
        let (keys, columns) = (keys::all(), columns::all());
        let (size, anchored) = (rng.random_range(1..=4), rng.random_bool(0.7));
        let mut tables: Vec<Table> = Vec::new();
        for at in 0..size + usize::from(anchored) {
            let parents = if at == size {
                vec![0]
            } else {
                let earlier = if at == 0 { 0 } else { rng.random_range(1..=2) };
                let own = rng.random_bool(0.25).then_some(at);
                (0..earlier).map(|_| rng.random_range(0..at)).chain(own).collect()
            };
            let key = keys.choose(rng).unwrap().clone();
            let link = |(number, parent): (usize, usize)| Link {
                parent,
                columns: tables.get(parent).map_or(&key, |table| &table.key).columns(&format!("p{number}_")),
                constraint: *[None, Some("RESTRICT"), Some("CASCADE"), Some("SET NULL")].choose(rng).unwrap(),
            };
            let links = parents.into_iter().enumerate().map(link).collect();
            let count = rng.random_range(1..=4);
            let values = columns.choose_multiple(rng, count).copied().collect();
            tables.push(Table { name: format!("t{at}"), key, links, values });
        }
        Self { tables, anchored }
    }

    pub fn create(&self, constraints: bool) -> String {
        self.tables.iter().map(|table| self.create_table(table, constraints)).join(";\n")
    }

    fn create_table(&self, table: &Table, constraints: bool) -> String {
        let mut parts = vec![
            "n INT NOT NULL, old BOOL NOT NULL, edits INT NOT NULL".to_owned(),
            table.key.definitions("k", "NOT NULL"),
        ];
        for (number, link) in table.links.iter().enumerate() {
            let (parent, columns) = (&self.tables[link.parent], link.columns.join(", "));
            parts.push(format!("{}, KEY ({columns})", parent.key.definitions(&format!("p{number}_"), "NULL")));
            if let Some(rule) = link.constraint.filter(|_| constraints) {
                let key = parent.key.columns("k").join(", ");
                parts.push(format!("FOREIGN KEY ({columns}) REFERENCES {} ({key}) ON DELETE {rule}", parent.name));
            }
        }
        parts.extend(table.values.iter().enumerate().map(|(at, kind)| format!("v{at} {} NULL", kind.sql)));
        format!(
            "CREATE TABLE {} ({}, PRIMARY KEY ({}), UNIQUE (n))",
            table.name,
            parts.join(", "),
            table.key.columns("k").join(", ")
        )
    }

    /// The relations under a table. Those of each child are declared under the first of its links.
    pub fn relations(&self, parent: usize) -> Vec<Value> {
        let mut relations = Vec::new();
        for (child, table) in self.tables.iter().enumerate() {
            for (number, link) in table.links.iter().enumerate().filter(|(_, link)| link.parent == parent) {
                let nested = if number == 0 && child != parent { self.relations(child) } else { Vec::new() };
                let entry = relation(&table.name, "", nested).with("primary_key", table.key.columns("k"));
                relations.push(entry.with("foreign_key", &link.columns));
            }
        }
        relations
    }

    /// A condition on the row `c`: the parent that this link names is on the same side.
    pub fn has_parent(&self, link: &Link) -> String {
        let same =
            link.columns.iter().enumerate().map(|(part, column)| format!("p.k{part} = c.{column}")).join(" AND ");
        format!("EXISTS (SELECT 1 FROM {} p WHERE {same})", self.tables[link.parent].name)
    }
}
