use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};

/// Foreign keys in the archive only matter if `safety.disable_foreign_key_checks` is false, so that they are enforced.
pub fn check(facts: &Facts) -> Vec<Finding> {
    let archive = &facts.destination;
    let moves = |table: &str| facts.moving().any(|node| node.name == table);
    let constraints = archive.constraints.iter().flatten();
    constraints
        .filter(|key| key.schema == archive.schema && moves(&key.table))
        .filter(|key| key.crosses_schemas() || !moves(&key.referenced_table))
        .map(|key| {
            let message = format!("The table's foreign key {key} refers to rows that this job does not copy.");
            let remedy = format!(
                "Make sure that those rows are in the archive, set `safety.disable_foreign_key_checks: true`, or \
                 drop the foreign key:\n{}",
                archive.alter(&key.table, &format!("DROP FOREIGN KEY {}", ident(&key.name)))
            );
            Finding::warning(Code::ArchiveConstraint, archive.subject(&key.table), message, remedy)
        })
        .collect()
}
