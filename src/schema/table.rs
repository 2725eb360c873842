use std::collections::BTreeMap;

use super::Column;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    /// The columns in their declared order, including invisible ones.
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    /// As in information_schema: `BASE TABLE`, `VIEW`, `SYSTEM VERSIONED`.
    pub table_type: String,
    /// Empty for a view.
    pub engine: String,
    /// What the server puts in a NOT NULL column that an INSERT leaves out, by the column's name.
    pub implicit_values: BTreeMap<String, ImplicitValue>,
    /// How each generated column is computed, as this server prints it.
    pub expressions: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImplicitValue {
    Default,
    AutoIncrement,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub unique: bool,
    /// The indexed columns. An expression in a functional index appears as an empty name.
    pub columns: Vec<String>,
    /// The prefix length of each column that is only partly indexed, by column name.
    pub prefixes: BTreeMap<String, u32>,
    /// Whether `FORCE INDEX` can look rows up through it: a B-tree that is neither invisible nor ignored.
    pub usable: bool,
}

impl Table {
    pub fn is_base_table(&self) -> bool {
        self.table_type == "BASE TABLE"
    }

    pub fn primary_key(&self) -> Option<&Index> {
        self.indexes.iter().find(|index| index.name == "PRIMARY")
    }

    /// The indexes that can identify a row: unique, usable, and on NOT NULL columns. The primary key comes first.
    pub fn keys(&self) -> impl Iterator<Item = &Index> {
        let required = |name: &String| self.column(name).is_some_and(|column| !column.nullable);
        self.indexes.iter().filter(move |index| index.unique && index.usable && index.columns.iter().all(required))
    }

    /// Whether no two rows can have the same values in these columns, other than NULLs.
    pub fn is_unique(&self, columns: &[String]) -> bool {
        self.indexes.iter().any(|index| index.unique && index.columns.iter().all(|name| is_among(name, columns)))
    }

    /// Whether an INSERT in strict mode must give this column a value.
    pub fn requires(&self, column: &Column) -> bool {
        !column.nullable && !column.generated && !self.implicit_values.contains_key(&column.name)
    }

    /// Finds a column by name, ignoring case as SQL does.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The unique index over exactly these columns, in any order. The primary key comes first.
    pub fn unique_index(&self, columns: &[String]) -> Option<&Index> {
        self.indexes_on(columns).find(|index| index.unique && index.columns.len() == columns.len())
    }

    /// The best index for looking up a relation's rows. It starts with the foreign key's columns and as many of the
    /// `match` columns as possible.
    pub fn lookup_index<'a>(
        &self,
        foreign_key: &[String],
        matched: impl Iterator<Item = &'a String>,
    ) -> Option<&Index> {
        let link: Vec<_> = matched.cloned().chain(foreign_key.iter().cloned()).collect();
        let matched_prefix = |index: &Index| {
            let leading = &index.columns[..index.columns.iter().take_while(|name| is_among(name, &link)).count()];
            foreign_key.iter().all(|name| is_among(name, leading)).then_some(leading.len())
        };
        let candidates =
            self.indexes.iter().filter(|index| index.usable).filter_map(|index| Some((index, matched_prefix(index)?)));
        candidates.min_by_key(|&(_, matched_prefix)| std::cmp::Reverse(matched_prefix)).map(|(index, _)| index)
    }

    /// The usable indexes that start with these columns, in any order. The primary key comes first.
    pub fn indexes_on<'a>(&'a self, columns: &[String]) -> impl Iterator<Item = &'a Index> {
        self.indexes.iter().filter(move |index| index.usable && index.starts_with(columns))
    }
}

impl Index {
    pub fn starts_with(&self, columns: &[String]) -> bool {
        self.columns.get(..columns.len()).is_some_and(|leading| same_columns(columns, leading))
    }
}

/// Whether two lists name the same columns, ignoring order and case.
pub fn same_columns(some: &[String], others: &[String]) -> bool {
    some.len() == others.len() && some.iter().all(|name| is_among(name, others))
}

fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|other| other.eq_ignore_ascii_case(name))
}
