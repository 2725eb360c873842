//! The statements that one batch sends about rows, for people to read. `…` stands for a list of columns or keys.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::delete;
use super::shape::{Shape, match_condition};
use crate::config::{Action, Job};
use crate::mysql::ident;
use crate::row::Field;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Statement {
    /// `source` or `destination`.
    pub server: String,
    pub sql: String,
}

pub fn of(shape: &Shape, job: &Job) -> Vec<Statement> {
    let mut all = Vec::new();
    let mut add = |server: &str, sql| all.push(Statement { server: server.to_owned(), sql });
    let root = &shape.root().from.access;
    let listed = format!("SELECT … FROM {} WHERE {}", root.through_key(), among(root.layout.key_fields()));
    let matching = format!("{listed} AND {}", job.filter.condition());
    add("source", "BEGIN".to_owned());
    if job.filter.reads_other_rows() {
        add("source", matching);
        add("source", format!("{listed} FOR UPDATE"));
    } else {
        add("source", format!("{matching} FOR UPDATE"));
    }
    for step in &shape.steps {
        let table = ident(shape.members[&step.edge.child].name());
        let hint = step.index.iter().map(|index| format!(" FORCE INDEX ({})", ident(index))).join("");
        let condition = [among(&step.by)].into_iter().chain(match_condition(&step.edge, "")).join(" AND ");
        let end = if step.edge.action == Action::Move { "FOR UPDATE" } else { "/* looks for rows that block */" };
        add("source", format!("SELECT … FROM {table}{hint} WHERE {condition} {end}"));
    }
    if shape.mode.copies() {
        add("destination", "BEGIN".to_owned());
        for (_, member) in shape.moving() {
            let (table, key) = (ident(member.name()), among(member.layout.key_fields()));
            add("destination", format!("INSERT INTO {table} (…) VALUES …"));
            if !job.verification.skip {
                add(
                    "destination",
                    format!("SELECT … FROM {table} WHERE {key} /* verifies by {} */", job.verification.method),
                );
            }
        }
        add("destination", "COMMIT".to_owned());
    }
    for (_, member) in shape.moving().rev() {
        add("source", delete::statement(&member.from.access, &among(member.layout.key_fields())));
    }
    add("source", "COMMIT".to_owned());
    all
}

fn among(fields: &[Field]) -> String {
    match fields {
        [field] => format!("{} IN (…)", field.column("")),
        _ => format!("({} OR …)", fields.iter().map(|field| format!("{} = …", field.column(""))).join(" AND ")),
    }
}
