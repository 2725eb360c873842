//! Tests privileges by preparing statements without running them. This also counts privileges that come from a role.

use itertools::Itertools;

use super::place::Place;
use super::queries::timed_out;
use crate::config::Mode;
use crate::graph::Graph;
use crate::mysql::{self, Connection, ErrorClass, literal, qualified};

/// No tracking table has this name. That works because the server checks the privilege before it looks for the table.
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

/// A privilege that the run needs on a table, or on the tracking schema.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequiredPrivilege {
    pub privilege: Privilege,
    pub schema: String,
    /// `None` stands for all the tracking tables.
    pub table: Option<String>,
}

pub fn needed(place: Place, schema: &str, tracking: Option<&str>, graph: &Graph, mode: Mode) -> Vec<RequiredPrivilege> {
    use Privilege::*;
    let mut needs = Vec::new();
    for node in place.needs(graph, mode) {
        let privileges: &[Privilege] = match place.sends(mode) {
            true if mode.deletes() && node.moves => &[Select, Delete],
            true => &[Select],
            // Recovery may have to delete the copies of an unfinished batch.
            false if mode.deletes() => &[Select, Insert, Delete],
            false => &[Select, Insert],
        };
        let need =
            |&privilege| RequiredPrivilege { privilege, schema: schema.to_owned(), table: Some(node.name.clone()) };
        needs.extend(privileges.iter().map(need));
    }
    if let Some(schema) = tracking {
        let need = |privilege| RequiredPrivilege { privilege, schema: schema.to_owned(), table: None };
        needs.extend([Select, Insert, Update, Delete, Create, CreateView].map(need));
    }
    needs
}

pub async fn denied(
    connection: &mut Connection,
    needs: Vec<RequiredPrivilege>,
) -> mysql::Result<Vec<RequiredPrivilege>> {
    let (on_tables, mut to_probe): (Vec<_>, Vec<_>) = needs.into_iter().partition(|need| need.table.is_some());
    // All the tables are tested in one round trip first. An error ends the request without saying which statement
    // failed, so they are then tested one at a time.
    let together = on_tables.iter().map(probe).chain(["DO 0".to_owned()]).join("; ");
    if mysql::execute(connection, together).await.is_err_and(|error| !timed_out(&error)) {
        to_probe.extend(on_tables);
    }
    let mut denied = Vec::new();
    for need in to_probe {
        match mysql::execute(connection, probe(&need)).await {
            Err(error) if error.class == ErrorClass::Denied => denied.push(need),
            Err(error) if error.class == ErrorClass::Disconnected => return Err(error),
            Err(error) if timed_out(&error) => break,
            // A missing table is reported by another check.
            _ => {}
        }
    }
    Ok(denied)
}

fn probe(need: &RequiredPrivilege) -> String {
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
