//! Checks that each relation's foreign key is indexed. Otherwise every batch scans the child table, and waits for every
//! row that the application has locked.

use itertools::Itertools;

use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};
use crate::schema::{Column, Kind};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let (sender, deletes) = (facts.sender(), facts.scope.mode.deletes());
    let mut findings = Vec::new();
    for (edge, _, child) in facts.relations() {
        let link: Vec<_> = edge.matches.keys().chain(&edge.foreign_key).cloned().collect();
        let indexed = child.lookup_index(&edge.foreign_key, edge.matches.keys()).is_some();
        if indexed || link.iter().any(|name| child.column(name).is_none()) {
            continue;
        }
        let message = format!(
            "No usable index starts with {}, so every batch would {} the whole table.",
            edge.foreign_key.join(", "),
            if deletes { "scan and lock" } else { "scan" }
        );
        let parts = link.iter().filter_map(|name| child.column(name)).map(index_part).join(", ");
        let remedy = format!("Add an index:\n{}", sender.alter(&child.name, &format!("ADD INDEX ({parts})")));
        findings
            .push(Finding::error(Code::MissingIndex, sender.subject(&child.name), message, remedy).error_if(deletes));
    }
    findings
}

/// The server indexes only a prefix of a long string.
fn index_part(column: &Column) -> String {
    let is_long = matches!(column.kind(), Some(Kind::Text | Kind::Bytes))
        && (column.length() > 255 || column.data_type.starts_with("tiny"));
    format!("{}{}", ident(&column.name), if is_long { "(191)" } else { "" })
}
