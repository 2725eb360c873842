//! Privileges are probed by preparing statements that never run, which also counts those held through a role.

use itertools::Itertools;

use super::side::{Place, gave_up};
use crate::config::Mode;
use crate::graph::Graph;
use crate::mysql::{self, Connection, ErrorClass, literal, qualified};

/// A name that no tracking table has. The server checks the privilege before it looks for the table.
const ANY_TRACKING_TABLE: &str = "rowferry_probe";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Privilege {
    Select,
    Insert,
    Update,
    Delete,
    Create,
    #[strum(to_string = "CREATE VIEW")]
    CreateView,
}

/// A privilege that the run needs and, once probed, that the account lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denied {
    pub privilege: Privilege,
    pub schema: String,
    /// `None` for the tracking tables, whichever they are.
    pub table: Option<String>,
}

pub fn needed(place: Place, schema: &str, tracking: Option<&str>, graph: &Graph, mode: Mode) -> Vec<Denied> {
    use Privilege::*;
    let mut needs = Vec::new();
    for node in place.needs(graph, mode) {
        let privileges: &[Privilege] = match place.sends(mode) {
            true if mode.deletes() && node.moves => &[Select, Delete],
            true => &[Select],
            // An unfinished copy may have to be taken back.
            false if mode.deletes() => &[Select, Insert, Delete],
            false => &[Select, Insert],
        };
        let need = |&privilege| Denied { privilege, schema: schema.to_owned(), table: Some(node.name.clone()) };
        needs.extend(privileges.iter().map(need));
    }
    if let Some(schema) = tracking {
        let need = |privilege| Denied { privilege, schema: schema.to_owned(), table: None };
        needs.extend([Select, Insert, Update, Delete, Create, CreateView].map(need));
    }
    needs
}

pub async fn denied(connection: &mut Connection, needs: Vec<Denied>) -> mysql::Result<Vec<Denied>> {
    let (on_tables, mut doubtful): (Vec<_>, Vec<_>) = needs.into_iter().partition(|need| need.table.is_some());
    // One round trip where all is well. An error ends it, and does not say which statement failed.
    let together = on_tables.iter().map(probe).chain(["DO 0".to_owned()]).join("; ");
    if mysql::execute(connection, together).await.is_err_and(|error| !gave_up(&error)) {
        doubtful.extend(on_tables);
    }
    let mut denied = Vec::new();
    for need in doubtful {
        match mysql::execute(connection, probe(&need)).await {
            Err(error) if error.class == ErrorClass::Denied => denied.push(need),
            Err(error) if error.class == ErrorClass::Disconnected => return Err(error),
            Err(error) if gave_up(&error) => break,
            // A missing table is another check's business.
            _ => {}
        }
    }
    Ok(denied)
}

fn probe(need: &Denied) -> String {
    let table = qualified(&need.schema, need.table.as_deref().unwrap_or(ANY_TRACKING_TABLE));
    let statement = match need.privilege {
        Privilege::Select => format!("SELECT * FROM {table} WHERE 0"),
        Privilege::Insert => format!("INSERT INTO {table} VALUES ()"),
        Privilege::Update => format!("UPDATE {table} SET id = 0 WHERE 0"),
        Privilege::Delete => format!("DELETE FROM {table} WHERE 0"),
        Privilege::Create => format!("CREATE TABLE {table} (id INT PRIMARY KEY)"),
        Privilege::CreateView => format!("CREATE VIEW {table} AS SELECT 1"),
    };
    format!("PREPARE probe FROM {}", literal(&statement))
}
