//! Checks that the columns of each relation exist, and that their values can be compared exactly.

use crate::config::Action;
use crate::graph::Edge;
use crate::preflight::facts::Facts;
use crate::preflight::report::Subject;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::{Collation, Column, Kind, Table};
use crate::wording::closest_match;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (edge, parent, child) in facts.relations() {
        let subject = Subject::relation(&facts.graph, edge);
        // A wrong primary key is reported by its own check.
        let references =
            edge.references.iter().filter(|_| edge.references != facts.graph.tables[edge.parent].primary_key);
        let in_child = edge.foreign_key.iter().chain(edge.matches.keys()).map(|name| (child, name));
        let named = in_child.chain(references.map(|name| (parent, name)));
        findings.extend(named.filter_map(|(table, name)| unknown_column(facts, &subject, table, name)));

        let pairs = edge.foreign_key.iter().zip(&edge.references);
        for (from, to) in pairs.filter_map(|(from, to)| child.column(from).zip(parent.column(to))) {
            findings.extend(inexact_comparison(&subject, child, from, parent, to));
        }
        findings
            .extend(edge.matches.iter().filter_map(|(name, value)| bad_match(&subject, child.column(name)?, value)));
        findings.extend(non_unique_reference(facts, &subject, edge, parent));
    }
    for edge in &facts.violated_one_to_one {
        let message = "The relation is declared 1-1, but a sample found a parent row with more than one child row. A \
                       run processes all of them.";
        let remedy = "If that is expected, set this on the relation:\ndependency_type: \"1-N\"";
        findings.push(Finding::warning(Code::NotOneToOne, facts.graph.describe(edge), message, remedy));
    }
    findings
}

fn unknown_column(facts: &Facts, subject: &Subject, table: &Table, name: &str) -> Option<Finding> {
    table.column(name).is_none().then(|| {
        let message = format!("In the {}, the table {} has no column {name}.", facts.sender().place, table.name);
        let remedy = match closest_match(name, table.columns.iter().map(|column| column.name.as_str())) {
            Some(other) => format!("Correct the relation. Did you mean {other}?"),
            None => "Correct the relation. `rowferry suggest` prints the relations that it finds in the database."
                .to_owned(),
        };
        Finding::error(Code::UnknownColumn, subject.clone(), message, remedy)
    })
}

fn inexact_comparison(subject: &Subject, child: &Table, from: &Column, parent: &Table, to: &Column) -> Option<Finding> {
    let describe = |table: &Table, column: &Column| {
        let collation = column.collation.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        format!("{}.{} is {}{collation}", table.name, column.name, column.column_type)
    };
    let collations = from.collation.as_deref().map(Collation::named).zip(to.collation.as_deref().map(Collation::named));
    let (why, harmful) = match collations {
        _ if !from.compares_exactly_with(to) => {
            ("The server would convert the values to compare them, so different values could match", true)
        }
        // The child column's collation decides which rows match a parent's value.
        Some((child, parent)) if from.kind() == Some(Kind::Text) && child != parent => (
            "Values that are different under one collation can be equal under the other",
            child.is_less_sensitive_than(&parent),
        ),
        _ => return None,
    };
    let message = format!("{}, and {}. {why}.", describe(child, from), describe(parent, to));
    let remedy = "Check foreign_key and references. If they are correct, the child table needs a column of the same \
                  type as the parent's, such as an indexed generated column.";
    Some(Finding::error(Code::RelationTypes, subject.clone(), message, remedy).error_if(harmful))
}

/// Checks a `match` value. Non-numeric text equals 0 in a numeric column, and a value that an ENUM does not have
/// matches no row.
fn bad_match(subject: &Subject, column: &Column, value: &str) -> Option<Finding> {
    let quoted = format!("'{}'", value.replace('\'', "''")).to_lowercase();
    let fits = match column.kind()? {
        Kind::Integer => value.parse::<i128>().is_ok(),
        Kind::Decimal | Kind::Float | Kind::Bits | Kind::Year => value.parse::<f64>().is_ok_and(f64::is_finite),
        Kind::Enum => column.labels().iter().any(|label| label.to_lowercase() == quoted),
        _ => true,
    };
    let message = format!(
        "`match` compares {} with {value:?}, which is not a valid value of {}.",
        column.name, column.column_type
    );
    (!fits).then(|| {
        Finding::error(
            Code::RelationTypes,
            subject.clone(),
            message,
            "Write the value exactly as the column stores it.",
        )
    })
}

fn non_unique_reference(facts: &Facts, subject: &Subject, edge: &Edge, parent: &Table) -> Option<Finding> {
    let named = edge.references != facts.graph.tables[edge.parent].primary_key
        && edge.references.iter().all(|name| parent.column(name).is_some());
    // A restore is exempt, because archive tables have no unique keys other than the primary key.
    (named && edge.action == Action::Move && !facts.restores() && !parent.is_unique(&edge.references)).then(|| {
        let message = format!(
            "{} is not unique in {}, so a child row can be removed with one parent while another of its parents \
             stays in the source.",
            yaml::key(&edge.references),
            parent.name
        );
        Finding::warning(
            Code::SharedReference,
            subject.clone(),
            message,
            "Refer to a unique key, or use `action: block`.",
        )
    })
}
