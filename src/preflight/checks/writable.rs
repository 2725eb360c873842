use crate::config::Mode;
use crate::preflight::facts::{Facts, Place};
use crate::preflight::{Code, Finding};

const READ_ONLY_VARIABLES: [&str; 4] = ["read_only", "innodb_read_only", "transaction_read_only", "tx_read_only"];

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    // The destination has the tracking tables, so every mode writes there.
    let written =
        facts.sides().into_iter().filter(|s| s.place == Place::Destination || facts.scope.mode != Mode::CopyOnly);
    for side in written {
        if let Some(variable) = READ_ONLY_VARIABLES.into_iter().find(|variable| side.settings.is_on(variable)) {
            let message = format!(
                "The server is read-only ({variable} is on), but {} needs to write to it. Writing to a replica with \
                 an account that bypasses this setting would make the replica diverge from its primary.",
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
            "The server's binlog_format is STATEMENT. With that format, InnoDB refuses to delete rows in a READ \
             COMMITTED transaction.",
            "Ask the server's administrator to set binlog_format to ROW or MIXED, if everything that reads the \
             binary log supports row events.",
        ));
    }
    findings
}
