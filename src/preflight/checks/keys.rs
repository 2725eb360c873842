//! Rows are verified and deleted by `primary_key`, so it must name one row, and the same one on both sides.

use itertools::Itertools;

use super::yaml_key;
use crate::graph::Node;
use crate::mysql::idents;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};
use crate::schema::{Table, same_columns};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for node in facts.needed(&facts.source) {
        let Some(table) = facts.source.table(&node.name) else { continue };
        // The rows of a table that only blocks are never named one by one.
        let wrong = if node.moves { in_source(facts, node, table) } else { None };
        let archived = facts.destination.table(&node.name).filter(|_| wrong.is_none());
        findings.extend(wrong);
        findings.extend(archived.and_then(|table| in_archive(facts, node, table)));
    }
    findings
}

fn in_source(facts: &Facts, node: &Node, table: &Table) -> Option<Finding> {
    let (subject, given) = (facts.source.subject(&table.name), yaml_key(&node.primary_key));
    let real = match table.primary_key() {
        Some(primary) => Some(primary),
        None => table.keys().find_or_first(|index| same_columns(&index.columns, &node.primary_key)),
    };
    let Some(real) = real else {
        let message = "It has neither a primary key nor a NOT NULL unique key, so its rows cannot be told apart.";
        let add = match node.primary_key.iter().all(|name| table.column(name).is_some()) {
            true => format!("ADD PRIMARY KEY ({})", idents(&node.primary_key)),
            false => "ADD `row_id` BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY".to_owned(),
        };
        let remedy = format!("Give it one, and name it as primary_key:\n{}", facts.source.alter(&table.name, &add));
        return Some(Finding::error(Code::WrongKey, subject, message, remedy));
    };
    let remedy = format!("In the job, for {}:\nprimary_key: {}", table.name, yaml_key(&real.columns));
    if !same_columns(&real.columns, &node.primary_key) {
        let message = format!("The job gives {given} as its primary key, but that is {}.", yaml_key(&real.columns));
        return Some(Finding::error(Code::WrongKey, subject, message, remedy));
    }
    if !node.primary_key.iter().all(|name| real.columns.contains(name)) {
        let message =
            format!("The job spells its key {given}, and the database {}: capitals differ.", yaml_key(&real.columns));
        return Some(Finding::error(Code::KeyCapitals, subject, message, remedy));
    }
    let column = real.columns.iter().filter_map(|name| table.column(name)).find(|column| !column.can_be_key())?;
    let message =
        format!("Its key column {} is {}, whose values do not compare exactly.", column.name, column.column_type);
    Some(Finding::error(Code::KeyType, subject, message, "Give the table a key of integers, text, bytes or dates."))
}

fn in_archive(facts: &Facts, node: &Node, table: &Table) -> Option<Finding> {
    if table.unique_index(&node.primary_key).is_some()
        || node.primary_key.iter().any(|name| table.column(name).is_none())
    {
        return None;
    }
    let message = format!(
        "It has no usable unique key on {}, so a row could be archived twice, and reading it back would scan the table.",
        yaml_key(&node.primary_key)
    );
    let kind = if table.primary_key().is_some() { "UNIQUE KEY" } else { "PRIMARY KEY" };
    let alter = facts.destination.alter(&table.name, &format!("ADD {kind} ({})", idents(&node.primary_key)));
    Some(Finding::error(Code::WrongKey, facts.destination.subject(&table.name), message, format!("Add it:\n{alter}")))
}
