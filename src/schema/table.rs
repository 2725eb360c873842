use super::Column;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    /// In their declared order, invisible ones included.
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub unique: bool,
    /// An expression stands as an empty name.
    pub columns: Vec<String>,
    /// Whether it holds only a prefix of some column.
    pub partial: bool,
    /// Whether `FORCE INDEX` can look rows up through it: a B-tree that is neither invisible nor ignored.
    pub usable: bool,
}

impl Table {
    /// Column names compare without regard to capitals, as they do in SQL.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The unique index over exactly these columns, in any order. The primary key comes first.
    pub fn unique_index(&self, columns: &[String]) -> Option<&Index> {
        self.indexes_on(columns).find(|index| index.unique && index.columns.len() == columns.len())
    }

    /// The usable indexes that start with these columns, in any order. The primary key comes first.
    pub fn indexes_on<'a>(&'a self, columns: &[String]) -> impl Iterator<Item = &'a Index> {
        self.indexes.iter().filter(move |index| index.usable && index.starts_with(columns))
    }
}

impl Index {
    pub fn starts_with(&self, columns: &[String]) -> bool {
        self.columns.get(..columns.len()).is_some_and(|leading| {
            columns.iter().all(|name| leading.iter().any(|column| column.eq_ignore_ascii_case(name)))
        })
    }
}
