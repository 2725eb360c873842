use crate::mysql::{Flavor, Version};
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side in facts.sides() {
        let (flavor, version) = (side.server.flavor, side.server.version);
        // These are the first versions that have both CAST(… AS DOUBLE) and JSON_TABLE.
        let oldest = if flavor == Flavor::MySql { Version(8, 0, 17) } else { Version(10, 6, 0) };
        if version < oldest {
            let message = format!(
                "The server runs {flavor} {version}, which lacks SQL features that Rowferry needs for exact copies \
                 and for its tracking tables."
            );
            let remedy = format!("Upgrade it to {flavor} {oldest} or later.");
            findings.push(Finding::error(Code::ServerVersion, side.label(), message, remedy));
        }
    }
    findings
}
