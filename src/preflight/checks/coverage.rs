//! Every constraint that points into the job is a declared relation. Otherwise a delete fails, or cascades to rows
//! that nobody copied.

use super::yaml_key;
use crate::config::is_name;
use crate::graph::Edge;
use crate::mysql::{ident, qualified};
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};
use crate::schema::{DeleteRule, ForeignKey};

pub fn check(facts: &Facts) -> Vec<Finding> {
    // A restore deletes in the archive with its constraints off, so nothing cascades there.
    if facts.restores() {
        return Vec::new();
    }
    let (sender, deletes) = (facts.sender(), facts.scope.mode.deletes());
    let Some(constraints) = &sender.constraints else {
        let message = "The account cannot read InnoDB's list of constraints, so it cannot show that no other table \
                       refers to the job's.";
        let remedy = format!("Let it:\n{}", sender.grant("PROCESS", "*.*"));
        return Vec::from_iter(
            deletes.then(|| Finding::error(Code::ConstraintsUnseen, sender.label(), message, remedy)),
        );
    };
    let incoming = constraints.iter().filter(|key| {
        key.referenced_schema == sender.schema && facts.moving().any(|node| node.name == key.referenced_table)
    });
    let undeclared = incoming.filter(|key| !facts.graph.edges.iter().any(|edge| declares(facts, edge, key)));
    undeclared.map(|key| finding(facts, key).only_if(deletes)).collect()
}

/// Whether the relation reaches every row that the constraint binds.
fn declares(facts: &Facts, edge: &Edge, key: &ForeignKey) -> bool {
    edge.matches.is_empty() && follows(facts, edge, key)
}

/// Whether the relation joins the constraint's tables by exactly its columns.
pub(super) fn follows(facts: &Facts, edge: &Edge, key: &ForeignKey) -> bool {
    let (child, parent) = (&facts.graph.tables[edge.child].name, &facts.graph.tables[edge.parent].name);
    !key.crosses_schemas()
        && (&key.table, &key.referenced_table) == (child, parent)
        && edge.foreign_key.len() == key.columns.len()
        && key.pairs_up(&edge.foreign_key, &edge.references)
}

fn finding(facts: &Facts, key: &ForeignKey) -> Finding {
    let effect = match key.on_delete {
        DeleteRule::Cascade => format!("would delete rows of {} without a copy", key.table),
        DeleteRule::SetNull => format!("would change rows of {} that stay", key.table),
        DeleteRule::Restrict => format!("fails while rows of {} refer to it", key.table),
    };
    let message = format!(
        "The constraint {key} is not a relation of the job. Deleting a row of {} {effect}.",
        key.referenced_table
    );
    let drop = format!("ALTER TABLE {} DROP FOREIGN KEY {};", qualified(&key.schema, &key.table), ident(&key.name));
    let remedy = if key.crosses_schemas() {
        format!(
            "A job stays within one schema. Leave {} out of the job, or drop the constraint:\n{drop}",
            key.referenced_table
        )
    } else if let Some(name) = key.columns.iter().chain([&key.table]).find(|name| !is_name(name)) {
        format!(
            "A job cannot name {}: its names have only letters, digits and underscores. Rename it, leave {} out of \
             the job, or drop the constraint:\n{drop}",
            ident(name),
            key.referenced_table
        )
    } else {
        format!(
            "Add it to the relations of {}, with `action: block` if those rows are to stay:\n{}",
            key.referenced_table,
            relation(facts, key)
        )
    };
    let subject = format!("{} {}.{}", facts.sender().place, key.schema, key.table);
    Finding::error(Code::UndeclaredRelation, subject, message, remedy)
}

/// The constraint as a line of the config file.
pub(super) fn relation(facts: &Facts, key: &ForeignKey) -> String {
    let sender = facts.sender();
    let key_of = |name: &str| Some(&sender.tables.get(name).or(sender.referrers.get(name))?.keys().next()?.columns);
    let primary_key = yaml_key(key_of(&key.table).unwrap_or(&key.columns));
    let references = match key_of(&key.referenced_table) == Some(&key.referenced_columns) {
        true => String::new(),
        false => format!(", references: {}", yaml_key(&key.referenced_columns)),
    };
    format!(
        "- {{table: {}, primary_key: {primary_key}, foreign_key: {}{references}}}",
        key.table,
        yaml_key(&key.columns)
    )
}
