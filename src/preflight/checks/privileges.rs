use itertools::Itertools;

use crate::mysql::qualified;
use crate::preflight::facts::{Facts, Privilege, RequiredPrivilege, Side};
use crate::preflight::{Code, Finding};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side in facts.sides() {
        for (_, denied) in &side.denied.iter().chunk_by(|denied| &denied.table) {
            findings.push(finding(facts, side, &denied.collect::<Vec<_>>()));
        }
    }
    findings
}

/// Returns one finding for all the privileges that the account lacks on one table, or in the tracking schema.
fn finding(facts: &Facts, side: &Side, denied: &[&RequiredPrivilege]) -> Finding {
    let (schema, account) = (&denied[0].schema, &side.grants.account);
    let names = denied.iter().map(|denied| denied.privilege).join(", ");
    let only_creating = denied.iter().all(|denied| denied.privilege >= Privilege::Create);
    let (subject, grant, need) = match &denied[0].table {
        Some(table) => {
            (side.subject(table), side.grant(&names, &qualified(schema, table)), format!("{} needs", facts.scope.mode))
        }
        None => {
            let need = if only_creating { "a job's first run needs" } else { "the tracking tables need" };
            let privileges = denied.iter().map(|denied| denied.privilege.to_string()).collect_vec();
            (
                format!("{} {schema}", side.place).into(),
                side.grants.grant_on_schema(&privileges, schema),
                need.to_owned(),
            )
        }
    };
    let message = format!("{account} lacks {names}, which {need}.");
    let remedy = format!(
        "Grant the missing privileges, or make a role that has them one of the account's default roles:\n{grant}"
    );
    Finding::error(Code::MissingPrivilege, subject, message, remedy).error_if(!(only_creating && facts.tracking_exists))
}
