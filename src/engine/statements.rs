//! The statements that one batch sends about rows, for people to read. `…` stands for a list of columns or keys.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::delete;
use super::shape::Shape;
use crate::config::{Action, Job};
use crate::mysql::ident;
use crate::row::{Field, Lock, Lookup, Projection};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Statement {
    /// `source` or `destination`.
    pub server: String,
    pub sql: String,
}

pub fn of(shape: &Shape, job: &Job) -> Vec<Statement> {
    let mut all = Vec::new();
    let mut add = |server: &str, sql| all.push(Statement { server: server.to_owned(), sql });
    let (root, filter) = (&shape.root().from.access, job.filter.condition());
    let select = |lookup: Lookup| lookup.statement("…", &among(lookup.by));
    let roots = |and, lock| select(Lookup { and, ..root.by_key(Projection::Links, lock) });
    add("source", "BEGIN".to_owned());
    if job.filter.reads_other_rows() {
        add("source", roots(Some(&filter), Lock::None));
        add("source", roots(None, Lock::Update));
    } else {
        add("source", roots(Some(&filter), Lock::Update));
    }
    for step in &shape.steps {
        let children = |lock| select(shape.children(step, Projection::Links, lock));
        add(
            "source",
            match step.edge.action {
                Action::Move => children(Lock::Update),
                Action::Block => children(Lock::None) + " /* looks for rows that block */",
            },
        );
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
