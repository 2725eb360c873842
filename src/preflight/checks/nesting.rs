//! A relation that contradicts a constraint would take the children of other parents.

use super::coverage::follows;
use crate::graph::Edge;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::{ForeignKey, same_columns};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let sender = facts.sender();
    let constraints = sender.constraints.as_deref().unwrap_or_default();
    let mut findings = Vec::new();
    for (edge, parent, child) in facts.relations() {
        let own = || constraints.iter().filter(|key| key.schema == sender.schema && key.table == child.name);
        let on_same_columns = |key: &&ForeignKey| same_columns(&key.columns, &edge.foreign_key);
        let agrees = |key| follows(facts, edge, key) || leads_there(constraints, key, &parent.name, edge);
        let Some(key) = own().find(on_same_columns).filter(|_| !own().any(agrees)) else { continue };

        let subject = facts.graph.describe(edge);
        findings.push(if key.referenced_table == parent.name && !key.crosses_schemas() {
            let message = format!(
                "The job joins it to {}({}), but the constraint is {key}.",
                parent.name,
                edge.references.join(", ")
            );
            let (own, referenced) = (yaml::key(&key.columns), yaml::key(&key.referenced_columns));
            let remedy = format!("In that relation:\nforeign_key: {own}\nreferences: {referenced}");
            Finding::error(Code::WrongColumns, subject, message, remedy)
        } else {
            let (child, target) = (&child.name, &key.referenced_table);
            let message = format!("The job nests {child} under {}, but the constraint is {key}.", parent.name);
            let remedy = format!("Correct its foreign_key, or move it to the relations of {target}.");
            Finding::error(Code::WrongParent, subject, message, remedy)
        });
    }
    findings
}

/// Whether a second constraint makes the values that `key` points at the parent's own, as when two tables share a key.
fn leads_there(constraints: &[ForeignKey], key: &ForeignKey, parent: &str, edge: &Edge) -> bool {
    let target = |column: &String| {
        let place = key.columns.iter().position(|own| own.eq_ignore_ascii_case(column))?;
        Some(key.referenced_columns[place].clone())
    };
    let Some(targets) = edge.foreign_key.iter().map(target).collect::<Option<Vec<_>>>() else { return false };
    let (middle, references) = (key.referenced_table.as_str(), &edge.references);
    constraints.iter().any(|other| match (other.table.as_str(), other.referenced_table.as_str()) {
        ends if ends == (parent, middle) && other.pairs_up(references, &targets) => parent != middle,
        ends => ends == (middle, parent) && other.pairs_up(&targets, references) && parent != middle,
    })
}
