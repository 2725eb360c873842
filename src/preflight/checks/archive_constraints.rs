use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};

/// The archive's constraints matter only where `safety` has them enforced.
pub fn check(facts: &Facts) -> Vec<Finding> {
    let archive = &facts.destination;
    let moves = |table: &str| facts.moving().any(|node| node.name == table);
    let constraints = archive.constraints.iter().flatten();
    constraints
        .filter(|key| key.schema == archive.schema && moves(&key.table))
        .filter(|key| key.crosses_schemas() || !moves(&key.referenced_table))
        .map(|key| {
            let message = format!("Its constraint {key} needs rows that this job does not copy.");
            let remedy = format!(
                "Keep those rows there, set `safety.disable_foreign_key_checks: true`, or drop it:\n{}",
                archive.alter(&key.table, &format!("DROP FOREIGN KEY {}", ident(&key.name)))
            );
            Finding::warning(Code::ArchiveConstraint, archive.subject(&key.table), message, remedy)
        })
        .collect()
}
