//! Lists the statements with which a batch reads, copies and deletes rows, for display. `…` stands for a list of
//! columns or keys.
//!
//! Each is built by the function that builds the real statement, with a placeholder instead of the keys.

use serde::{Deserialize, Serialize};

use crate::archive;
use crate::config::{Action, VerificationLevel};
use crate::engine::discover::RowFinder;
use crate::error::ServerName;
use crate::row::{Lock, Lookup, Projection};
use crate::tables::joins::{self, End};
use crate::tables::{delete_statement, key_placeholder};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Statement {
    /// The server that the statement is sent to: `source` or `destination`.
    pub server: String,
    pub sql: String,
}

pub fn of(finder: &RowFinder, check: VerificationLevel) -> Vec<Statement> {
    let (RowFinder { resolved, filter, .. }, root) = (finder, &finder.resolved.root().from.access);
    let select = |lookup: Lookup| lookup.statement("…", &key_placeholder(lookup.by, ""));
    let mut reads = vec!["BEGIN".to_owned()];
    reads.extend(filter.before_locking(root).map(select));
    reads.push(select(filter.while_locking(root.by_key(Projection::Links, Lock::Update))));
    reads.extend(resolved.steps.iter().map(|step| {
        if step.edge.action == Action::Move {
            return select(resolved.children(step, Projection::Links, Lock::Update));
        }
        let parents = key_placeholder(resolved.tables[&step.edge.parent].layout.key_fields(), joins::PARENT);
        let sql = match resolved.graph.tables[step.edge.child].moves {
            true => joins::pairs_statement(resolved, step, End::Parent, &parents),
            false => joins::with_children_statement(resolved, step, &parents),
        };
        sql + " /* looks for rows that block */"
    }));
    let mut writes = Vec::new();
    if resolved.mode.copies() {
        writes.push("BEGIN".to_owned());
        writes.extend(resolved.moving().flat_map(|(_, table)| archive::statements(table, check)));
        writes.push("COMMIT".to_owned());
    }
    let deletes = resolved
        .moving()
        .rev()
        .map(|(_, table)| delete_statement(&table.from.access, &key_placeholder(table.layout.key_fields(), "")));
    let deletes = deletes.chain(["COMMIT".to_owned()]).collect();
    let on = |(server, statements): (ServerName, Vec<String>)| {
        statements.into_iter().map(move |sql| Statement { server: server.to_string(), sql })
    };
    [(ServerName::Source, reads), (ServerName::Destination, writes), (ServerName::Source, deletes)]
        .into_iter()
        .flat_map(on)
        .collect()
}
