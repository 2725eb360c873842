//! Checks that no relation contradicts a foreign key. Such a relation would take the child rows of other parents.

use crate::graph::Edge;
use crate::preflight::facts::Facts;
use crate::preflight::report::Subject;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::{ForeignKey, same_columns};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let sender = facts.sender();
    let constraints = sender.constraints.as_deref().unwrap_or_default();
    let mut findings = Vec::new();
    for (edge, parent, child) in facts.relations() {
        let own = || constraints.iter().filter(|key| key.schema == sender.schema && key.table == child.name);
        let on_same_columns = |key: &&ForeignKey| same_columns(&key.columns, &edge.foreign_key);
        let agrees =
            |key| facts.graph.matches_constraint(edge, key) || leads_there(constraints, key, &parent.name, edge);
        let Some(key) = own().find(on_same_columns).filter(|_| !own().any(agrees)) else { continue };

        let subject = Subject::relation(&facts.graph, edge);
        findings.push(if key.referenced_table == parent.name && !key.crosses_schemas() {
            let message = format!(
                "The job joins this table to {}({}), but the foreign key is {key}.",
                parent.name,
                edge.references.join(", ")
            );
            let (own, referenced) = (yaml::key(&key.columns), yaml::key(&key.referenced_columns));
            let remedy = format!("Set these on the relation:\nforeign_key: {own}\nreferences: {referenced}");
            Finding::error(Code::WrongColumns, subject, message, remedy)
        } else {
            let (child, target) = (&child.name, &key.referenced_table);
            let message = format!("The job nests {child} under {}, but the foreign key is {key}.", parent.name);
            let remedy =
                format!("Correct the relation's foreign_key, or move the relation to the relations of {target}.");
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
        ends if ends == (parent, middle) && other.links_columns(references, &targets) => parent != middle,
        ends => ends == (middle, parent) && other.links_columns(&targets, references) && parent != middle,
    })
}
