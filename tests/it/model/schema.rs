use itertools::Itertools;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};

use crate::catalogue::columns::{self, ColumnKind};
use crate::catalogue::keys::{self, KeyKind};
use crate::harness::{Value, With, relation};

/// A row's table, by its place, and its number.
pub type RowId = (usize, usize);

/// Tables `t0`, `t1` and so on, of which the first is the root. Each row has a number `n`, from which its key is made.
/// A row refers only to earlier tables, or to a lower number in its own, so rows form no cycle.
#[derive(Clone)]
pub struct Schema {
    pub tables: Vec<Table>,
    /// A table with one row for each root, which nobody edits. A batch then always has a row that is still identical,
    /// which shows that its delete has not happened.
    pub anchor: Option<usize>,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub key: KeyKind,
    pub links: Vec<Link>,
    pub values: Vec<Column>,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
}

#[derive(Clone)]
pub struct Link {
    pub parent: usize,
    pub columns: Vec<String>,
    /// The rule for ON DELETE, if a constraint backs the link.
    pub constraint: Option<&'static str>,
}

impl Schema {
    pub fn random(rng: &mut StdRng) -> Self {
        let keys = keys::all();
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
            tables.push(Table { name: format!("t{at}"), key, links, values: random_columns(rng) });
        }
        Self { tables, anchor: anchored.then_some(size) }
    }

    /// Any table but the anchor.
    pub fn random_table(&self, rng: &mut StdRng) -> usize {
        (0..self.tables.len()).filter(|&at| Some(at) != self.anchor).choose(rng).unwrap()
    }

    /// Adds a table whose rows go by cascade with their parents, and gives its place.
    pub fn add_cascading_table(&mut self, rng: &mut StdRng) -> usize {
        let (at, parent, key) = (self.tables.len(), self.random_table(rng), keys::all().choose(rng).unwrap().clone());
        let link = Link { parent, columns: self.tables[parent].key.columns("p0_"), constraint: Some("CASCADE") };
        self.tables.push(Table { name: format!("t{at}"), key, links: vec![link], values: random_columns(rng) });
        at
    }

    /// Every link, with the place of the table that has it.
    pub fn links(&self) -> impl Iterator<Item = (usize, &Link)> {
        self.tables.iter().enumerate().flat_map(|(at, table)| table.links.iter().map(move |link| (at, link)))
    }

    pub fn create(&self, constraints: bool) -> String {
        self.tables.iter().map(|table| self.create_table(table, constraints)).join(";\n")
    }

    pub fn create_table(&self, table: &Table, constraints: bool) -> String {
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
        parts.extend(table.values.iter().map(Column::definition));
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
        format!("EXISTS (SELECT 1 FROM {} p WHERE {})", self.tables[link.parent].name, link.join_condition())
    }
}

impl Link {
    /// The row `c` refers to the row `p`.
    pub fn join_condition(&self) -> String {
        self.columns.iter().enumerate().map(|(part, column)| format!("p.k{part} = c.{column}")).join(" AND ")
    }
}

impl Column {
    pub fn random(name: &str, rng: &mut StdRng) -> Self {
        Self { name: name.to_owned(), kind: *columns::all().choose(rng).unwrap() }
    }

    pub fn definition(&self) -> String {
        format!("{} {} NULL", self.name, self.kind.sql)
    }
}

fn random_columns(rng: &mut StdRng) -> Vec<Column> {
    (0..rng.random_range(1..=4)).map(|number| Column::random(&format!("v{number}"), rng)).collect()
}
