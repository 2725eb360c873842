use crate::config::Action;
use crate::schema::Table;
use crate::schema::ownership::usable_key;

/// A suggested relation.
#[derive(Debug, Clone)]
pub struct Link {
    pub table: String,
    pub primary_key: Vec<String>,
    pub foreign_key: Vec<String>,
    /// The referenced columns of the parent, if they are not its key.
    pub references: Option<Vec<String>>,
    /// The column and value that complete a polymorphic link.
    pub matches: Option<(String, String)>,
    pub one_to_one: bool,
    pub action: Action,
    pub evidence: Evidence,
    pub remarks: Vec<String>,
    /// Whether the table's own relations are listed under this appearance of the table.
    pub expands: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Constraint,
    /// A relation without a foreign key. It is commented out in the draft.
    Guess,
    /// A guess that no job could use. The draft only mentions it in a comment.
    Unusable,
}

impl Link {
    pub fn new(child: &Table, foreign_key: Vec<String>, evidence: Evidence) -> Self {
        Self {
            table: child.name.clone(),
            // The config requires the same key wherever a table appears, even with `action: block`, which never uses
            // it.
            primary_key: usable_key(child)
                .cloned()
                .unwrap_or_else(|| child.columns.iter().take(1).map(|c| c.name.clone()).collect()),
            one_to_one: child.is_unique(&foreign_key),
            foreign_key,
            references: None,
            matches: None,
            action: Action::Move,
            evidence,
            remarks: Vec::new(),
            expands: false,
        }
    }

    pub fn block(&mut self, why: impl Into<String>) {
        self.action = Action::Block;
        self.remarks.insert(0, why.into());
    }

    /// Whether all of its table and column names are allowed in the config file.
    pub fn has_valid_names(&self) -> bool {
        let columns = self.primary_key.iter().chain(&self.foreign_key).chain(self.references.iter().flatten());
        let mut names = columns.chain([&self.table]).chain(self.matches.iter().map(|(column, _)| column));
        names.all(|name| crate::config::is_name(name))
    }
}
