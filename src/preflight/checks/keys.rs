//! Rows are verified and deleted by `primary_key`, so it must name one row, and the same one on both sides.

use itertools::Itertools;

use crate::config::is_name;
use crate::graph::Node;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::{Index, Table, same_columns};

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
    let (subject, given) = (facts.source.subject(&table.name), yaml::key(&node.primary_key));
    let real = match table.primary_key() {
        Some(primary) => Some(primary),
        None => table.keys().find_or_first(|index| same_columns(&index.columns, &node.primary_key)),
    };
    let Some(real) = real else {
        let message = "It has neither a primary key nor a NOT NULL unique key, so its rows cannot be told apart.";
        let remedy = "Leave it out of the job, or give it a primary key whose values the application will never \
                      repeat, such as a new AUTO_INCREMENT column, and name that as primary_key.";
        return Some(Finding::error(Code::WrongKey, subject, message, remedy));
    };
    let remedy = correction(facts, node, real);
    if !same_columns(&real.columns, &node.primary_key) {
        let message = format!("The job gives {given} as its primary key, but that is {}.", yaml::key(&real.columns));
        return Some(Finding::error(Code::WrongKey, subject, message, remedy));
    }
    if !node.primary_key.iter().all(|name| real.columns.contains(name)) {
        let message =
            format!("The job spells its key {given}, and the database {}: capitals differ.", yaml::key(&real.columns));
        return Some(Finding::error(Code::KeyCapitals, subject, message, remedy));
    }
    let column = real.columns.iter().filter_map(|name| table.column(name)).find(|column| !column.can_be_key())?;
    let message =
        format!("Its key column {} is {}, whose values do not compare exactly.", column.name, column.column_type);
    Some(Finding::error(Code::KeyType, subject, message, "Give the table a key of integers, text, bytes or dates."))
}

/// Relations without `references` join to `primary_key`, column by column. They must go on finding the same rows.
fn correction(facts: &Facts, node: &Node, real: &Index) -> String {
    let table = &node.name;
    let place = |name: &String| node.primary_key.iter().position(|own| own.eq_ignore_ascii_case(name));
    let same = same_columns(&real.columns, &node.primary_key);
    let key = yaml::key(&real.columns.iter().sorted_by_key(|name| place(name).filter(|_| same)).cloned().collect_vec());
    let is_joined_to = facts
        .graph
        .edges
        .iter()
        .any(|edge| facts.graph.tables[edge.parent] == *node && edge.references == node.primary_key);
    if !real.columns.iter().all(|name| is_name(name)) {
        format!("A job's names have only letters, digits and underscores. Leave {table} out of the job.")
    } else if is_joined_to && !same {
        format!(
            "First give each relation of {table} `references`, with the columns that its foreign_key refers to. Only \
             then set primary_key to {key}, or they would join to that and take the rows of others."
        )
    } else {
        format!("In the job, wherever it has {table}:\nprimary_key: {key}")
    }
}

fn in_archive(facts: &Facts, node: &Node, table: &Table) -> Option<Finding> {
    if table.unique_index(&node.primary_key).is_some()
        || node.primary_key.iter().any(|name| table.column(name).is_none())
    {
        return None;
    }
    let message = format!(
        "It has no usable unique key on {}, so a row could be archived twice, and reading it back would scan the table.",
        yaml::key(&node.primary_key)
    );
    Some(Finding::error(Code::WrongKey, facts.destination.subject(&table.name), message, facts.by_prepare("Add it")))
}
