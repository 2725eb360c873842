use crate::config::Action;
use crate::schema::Table;
use crate::schema::ownership::key_of;

/// A relation that is proposed.
#[derive(Debug, Clone)]
pub struct Link {
    pub table: String,
    pub primary_key: Vec<String>,
    pub foreign_key: Vec<String>,
    /// The parent's columns, where they are not its key.
    pub references: Option<Vec<String>>,
    /// The column and value that complete a polymorphic link.
    pub matches: Option<(String, String)>,
    pub one_to_one: bool,
    pub action: Action,
    pub backing: Backing,
    pub remarks: Vec<String>,
    /// Whether the table's own relations stand under this appearance of it.
    pub expands: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backing {
    Constraint,
    /// Commented out.
    Guess,
    /// A guess that no job could use. It is only mentioned.
    Unusable,
}

impl Link {
    pub fn new(child: &Table, foreign_key: Vec<String>, backing: Backing) -> Self {
        Self {
            table: child.name.clone(),
            // The config wants one key for all appearances even of a table that only blocks, where it is never used.
            primary_key: key_of(child)
                .cloned()
                .unwrap_or_else(|| child.columns.iter().take(1).map(|c| c.name.clone()).collect()),
            one_to_one: child.is_unique(&foreign_key),
            foreign_key,
            references: None,
            matches: None,
            action: Action::Move,
            backing,
            remarks: Vec::new(),
            expands: false,
        }
    }

    pub fn block(&mut self, why: impl Into<String>) {
        self.action = Action::Block;
        self.remarks.insert(0, why.into());
    }

    /// Whether the config file takes all its names.
    pub fn can_be_written(&self) -> bool {
        let columns = self.primary_key.iter().chain(&self.foreign_key).chain(self.references.iter().flatten());
        let mut names = columns.chain([&self.table]).chain(self.matches.iter().map(|(column, _)| column));
        names.all(|name| crate::config::is_name(name))
    }
}
