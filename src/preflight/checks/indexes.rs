//! Without an index, each batch scans the child table, and waits on every row that the application holds.

use crate::mysql::idents;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};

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
        let add = sender.alter(&child.name, &format!("ADD INDEX ({})", idents(&link)));
        let remedy = match facts.restores() {
            true => format!("Run `{}`, or:\n{add}", facts.prepare_command()),
            false => format!("Add one:\n{add}"),
        };
        findings
            .push(Finding::error(Code::MissingIndex, sender.subject(&child.name), message, remedy).only_if(deletes));
    }
    findings
}
