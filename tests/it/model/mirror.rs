//! What the source would hold without Rowferry.

use super::schema::RowId;
use crate::harness::{Db, Server};

/// The unique key keeps the writers from using a row's number again after they have deleted it.
const LOG: &str =
    "CREATE TABLE log (id INT PRIMARY KEY AUTO_INCREMENT, statements LONGBLOB, new_row VARCHAR(9) UNIQUE)";

/// A schema on the source's server, with the same tables and a log of the statements that made them what they are.
#[derive(Clone)]
pub struct Mirror {
    pub db: Db,
}

impl Mirror {
    pub fn new(server: &Server) -> Self {
        let db = Db::fresh(server, "mirror");
        db.sql(LOG);
        Self { db }
    }

    /// What applies `sql` to the mirror from a session in any schema. In `sql`, `@.` stands for the schema.
    pub fn statements(&self, sql: &str, new_row: Option<RowId>) -> String {
        let schema = format!("{}.", self.db.name);
        let new_row = new_row.map_or("NULL".to_owned(), |(at, n)| format!("'{at}.{n}'"));
        let entry = format!("INSERT INTO {schema}log VALUES (NULL, X'{}', {new_row})", hex::encode(sql));
        format!("{}; {entry}", sql.replace("@.", &schema))
    }

    pub fn load(&self, sql: &str) {
        self.db.load(&self.statements(sql, None));
    }

    /// Makes the same mirror on another server. Playing the log again keeps values that no dump would, as in JSON.
    pub fn copy_to(&self, server: &Server) -> Self {
        let copy = Self::new(server);
        let entries = self.db.sql("SELECT statements, new_row FROM log ORDER BY id");
        let row = |text: &str| text.split_once('.').map(|(at, n)| (at.parse().unwrap(), n.parse().unwrap()));
        let script: Vec<_> = entries.iter().map(|entry| copy.statements(&entry[0], row(&entry[1]))).collect();
        copy.db.load(&script.join("; "));
        copy
    }

    /// How many of the writers' transactions began with these words.
    pub fn count(&self, start: &str) -> usize {
        self.db.count(&format!("log WHERE statements LIKE '{start}%'"))
    }

    pub fn remove(&self) {
        let _ = self.db.try_sql(&format!("DROP DATABASE {}", self.db.name));
    }
}
