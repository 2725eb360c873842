use crate::config::Mode;
use crate::preflight::facts::{Facts, Place};
use crate::preflight::{Code, Finding};

const SWITCHES: [&str; 4] = ["read_only", "innodb_read_only", "transaction_read_only", "tx_read_only"];

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    // The destination has the tracking tables, so every mode writes there.
    let written =
        facts.sides().into_iter().filter(|s| s.place == Place::Destination || facts.scope.mode != Mode::CopyOnly);
    for side in written {
        if let Some(switch) = SWITCHES.into_iter().find(|switch| side.settings.is_on(switch)) {
            let message = format!(
                "It is read-only ({switch} is on), and {} writes there. An account that may write regardless would \
                 set a replica apart from its primary.",
                facts.scope.mode
            );
            let remedy = format!("Point `{}` at the primary. Only copy-only can read from a replica.", side.place);
            findings.push(Finding::error(Code::ReadOnly, side.label(), message, remedy));
        }
    }
    let sender = facts.sender();
    if facts.scope.mode.deletes()
        && sender.settings.is_on("log_bin")
        && sender.settings.get("binlog_format") == "STATEMENT"
    {
        findings.push(Finding::error(
            Code::BinlogFormat,
            sender.label(),
            "Its binlog_format is STATEMENT, under which InnoDB refuses to delete in READ COMMITTED.",
            "Have its administrator set binlog_format to ROW or MIXED, if every reader of the log can take rows.",
        ));
    }
    findings
}
