use std::fmt;

use itertools::Itertools;

use crate::mysql::{self, Connection, literal};

pub(super) const BODY_DIGEST: &str = "LEFT(SHA2(CONCAT_WS(':', action_timing, action_statement), 256), 12)";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trigger {
    pub table: String,
    pub name: String,
    pub event: Event,
    /// A digest of when it fires and what it does.
    pub body: String,
}

impl Trigger {
    /// A text that identifies this trigger, and changes when the trigger is edited.
    pub fn signature(&self) -> String {
        format!("{} on {} ({})", self.name, self.table, self.body)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Event {
    Insert,
    Update,
    Delete,
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} trigger {} on {}", self.event, self.name, self.table)
    }
}

/// The triggers on these tables, sorted. An account without the TRIGGER privilege may be shown none.
pub async fn triggers(connection: &mut Connection, schema: &str, tables: &[&str]) -> mysql::Result<Vec<Trigger>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let mut statements = tables.iter().enumerate().map(|(position, table)| {
        format!(
            "SELECT {position}, trigger_name, event_manipulation, {BODY_DIGEST} FROM information_schema.triggers \
             WHERE event_object_schema = {} AND event_object_table = {}",
            literal(schema),
            literal(table)
        )
    });
    let mut found = Vec::new();
    for row in mysql::query(connection, statements.join("; ")).await? {
        let table = tables[row.parse::<usize>(0)?];
        // Recent MariaDB lets one trigger serve several events, and lists them all.
        let events =
            <Event as strum::IntoEnumIterator>::iter().filter(|event| row.text(2).contains(&event.to_string()));
        found.extend(events.map(|event| Trigger {
            table: table.to_owned(),
            name: row.text(1),
            event,
            body: row.text(3),
        }));
    }
    found.sort();
    Ok(found)
}
