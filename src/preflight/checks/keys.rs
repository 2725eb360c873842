//! Checks the job's `primary_key` settings. Rows are verified and deleted by this key, so it must identify exactly one
//! row, and the same row on both sides.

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
        // Rows of a table with `action: block` are never addressed by key.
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
        let message =
            "The table has neither a primary key nor a NOT NULL unique key, so its rows cannot be identified.";
        let remedy = "Leave the table out of the job, or add a primary key whose values the application will never \
                      reuse, such as a new AUTO_INCREMENT column, and set primary_key to it.";
        return Some(Finding::error(Code::WrongKey, subject, message, remedy));
    };
    let remedy = correction(facts, node, real);
    if !same_columns(&real.columns, &node.primary_key) {
        let message =
            format!("The job sets primary_key to {given}, but the table's key is {}.", yaml::key(&real.columns));
        return Some(Finding::error(Code::WrongKey, subject, message, remedy));
    }
    if !node.primary_key.iter().all(|name| real.columns.contains(name)) {
        let message = format!(
            "The job spells the key {given}, but the database spells it {}. The letter case must match.",
            yaml::key(&real.columns)
        );
        return Some(Finding::error(Code::KeyCapitals, subject, message, remedy));
    }
    let column = real.columns.iter().filter_map(|name| table.column(name)).find(|column| !column.can_be_key())?;
    let message =
        format!("The key column {} is {}, whose values cannot be compared exactly.", column.name, column.column_type);
    Some(Finding::error(
        Code::KeyType,
        subject,
        message,
        "Give the table a key of integer, text, binary or date columns.",
    ))
}

/// Returns the remedy for a wrong key. A relation without `references` joins to `primary_key` column by column, so the
/// correction must not change which rows it finds.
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
        format!(
            "Names in a job may contain only letters, digits and underscores, and this table's key has other \
             characters. Leave {table} out of the job."
        )
    } else if is_joined_to && !same {
        format!(
            "First add `references` to each relation of {table}, naming the columns that its foreign_key refers to. \
             Then set primary_key to {key}. Without `references`, the relations would join to the new key and take \
             the related rows of other parents."
        )
    } else {
        format!("Set this wherever the job lists {table}:\nprimary_key: {key}")
    }
}

fn in_archive(facts: &Facts, node: &Node, table: &Table) -> Option<Finding> {
    if table.unique_index(&node.primary_key).is_some()
        || node.primary_key.iter().any(|name| table.column(name).is_none())
    {
        return None;
    }
    let message = format!(
        "The table has no usable unique key on {}, so a row could be archived twice, and reading a row back would \
         scan the whole table.",
        yaml::key(&node.primary_key)
    );
    Some(Finding::error(
        Code::WrongKey,
        facts.destination.subject(&table.name),
        message,
        facts.prepare_remedy("Add the key"),
    ))
}
