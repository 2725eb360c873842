//! A relation's columns exist, and compare exactly.

use crate::config::Action;
use crate::graph::Edge;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::{Collation, Column, Kind, Table};
use crate::wording::nearest;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (edge, parent, child) in facts.relations() {
        let subject = facts.graph.describe(edge);
        // A wrong primary key has a finding of its own.
        let references =
            edge.references.iter().filter(|_| edge.references != facts.graph.tables[edge.parent].primary_key);
        let in_child = edge.foreign_key.iter().chain(edge.matches.keys()).map(|name| (child, name));
        let named = in_child.chain(references.map(|name| (parent, name)));
        findings.extend(named.filter_map(|(table, name)| unknown(facts, &subject, table, name)));

        let pairs = edge.foreign_key.iter().zip(&edge.references);
        for (from, to) in pairs.filter_map(|(from, to)| child.column(from).zip(parent.column(to))) {
            findings.extend(inexact(&subject, (child, from), (parent, to)));
        }
        findings
            .extend(edge.matches.iter().filter_map(|(name, value)| bad_match(&subject, child.column(name)?, value)));
        findings.extend(shared(facts, &subject, edge, parent));
    }
    for edge in &facts.repeated {
        let message = "It is declared 1-1, but a sample has a parent with several such rows. A run takes them all.";
        let remedy = "If that is meant, say so:\ndependency_type: \"1-N\"";
        findings.push(Finding::warning(Code::NotOneToOne, facts.graph.describe(edge), message, remedy));
    }
    findings
}

fn unknown(facts: &Facts, subject: &str, table: &Table, name: &str) -> Option<Finding> {
    table.column(name).is_none().then(|| {
        let message = format!("The {}'s {} has no column {name}.", facts.sender().place, table.name);
        let remedy = match nearest(name, table.columns.iter().map(|column| column.name.as_str())) {
            Some(other) => format!("Correct the relation. Did you mean {other}?"),
            None => "Correct the relation. `rowferry suggest` prints those that the database knows.".to_owned(),
        };
        Finding::error(Code::UnknownColumn, subject, message, remedy)
    })
}

fn inexact(subject: &str, child: (&Table, &Column), parent: (&Table, &Column)) -> Option<Finding> {
    let (from, to) = (child.1, parent.1);
    let describe = |(table, column): (&Table, &Column)| {
        let collation = column.collation.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        format!("{}.{} is {}{collation}", table.name, column.name, column.column_type)
    };
    let collations = from.collation.as_deref().map(Collation::named).zip(to.collation.as_deref().map(Collation::named));
    let (why, harmful) = match collations {
        _ if !from.compares_exactly_with(to) => {
            ("The server would convert them, and values that differ could match", true)
        }
        // The child's collation decides which rows a parent's value finds.
        Some((child, parent)) if from.kind() == Some(Kind::Text) && child != parent => {
            ("Values that differ on one side can be equal on the other", child.is_blinder_than(&parent))
        }
        _ => return None,
    };
    let message = format!("{}, and {}. {why}.", describe(child), describe(parent));
    let remedy = "Check foreign_key and references. If they are right, the relation needs a column of its parent's \
                  type, such as a generated one with an index.";
    Some(Finding::error(Code::RelationTypes, subject, message, remedy).only_if(harmful))
}

/// Text that is no number equals 0 in a numeric column, and a label that an ENUM lacks matches no row.
fn bad_match(subject: &str, column: &Column, value: &str) -> Option<Finding> {
    let quoted = format!("'{}'", value.replace('\'', "''")).to_lowercase();
    let fits = match column.kind()? {
        Kind::Integer => value.parse::<i128>().is_ok(),
        Kind::Decimal | Kind::Float | Kind::Bits | Kind::Year => value.parse::<f64>().is_ok_and(f64::is_finite),
        Kind::Enum => column.labels().iter().any(|label| label.to_lowercase() == quoted),
        _ => true,
    };
    let message =
        format!("`match` gives {} the value {value:?}, which {} cannot hold.", column.name, column.column_type);
    (!fits).then(|| Finding::error(Code::RelationTypes, subject, message, "Give the value as the column stores it."))
}

fn shared(facts: &Facts, subject: &str, edge: &Edge, parent: &Table) -> Option<Finding> {
    let named = edge.references != facts.graph.tables[edge.parent].primary_key
        && edge.references.iter().all(|name| parent.column(name).is_some());
    // An archive has no unique keys but the primary one.
    (named && edge.action == Action::Move && !facts.restores() && !parent.is_unique(&edge.references)).then(|| {
        let message = format!(
            "{} is not unique in {}, so a child can leave with one parent while another that it belongs to stays.",
            yaml::key(&edge.references),
            parent.name
        );
        Finding::warning(Code::SharedReference, subject, message, "Refer to a unique key, or use `action: block`.")
    })
}
