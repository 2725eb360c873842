//! A copy that a crash can undo is no copy, once its original is deleted.

use itertools::Itertools;

use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let Some(receiver) = facts.receiver().filter(|_| facts.scope.mode.deletes()) else { return Vec::new() };
    let settings = &receiver.settings;
    let mut faults = Vec::new();
    let flush = settings.get("innodb_flush_log_at_trx_commit");
    if matches!(flush, "0" | "2") {
        faults.push((format!("innodb_flush_log_at_trx_commit is {flush}"), "set innodb_flush_log_at_trx_commit to 1"));
    }
    // Crash recovery rolls back a transaction that the binary log does not have.
    if settings.is_on("log_bin") && settings.get("sync_binlog") != "1" {
        faults.push((format!("sync_binlog is {}", settings.get("sync_binlog")), "set sync_binlog to 1"));
    }
    if settings.get("innodb_redo_log_enabled") == "OFF" {
        faults.push(("the redo log is disabled".to_owned(), "enable the redo log"));
    }
    if faults.is_empty() {
        return Vec::new();
    }
    let message = format!(
        "It does not commit durably: {}. A crash there could lose rows that the {} has already deleted.",
        faults.iter().map(|(fault, _)| fault).join(" and "),
        facts.sender().place
    );
    let remedy = format!(
        "Have its administrator {}, which makes every commit there slower. Or accept the risk with \
         `safety.allow_non_durable_destination: true`.",
        faults.iter().map(|(_, fix)| fix).join(" and ")
    );
    let finding = Finding::error(Code::NotDurable, receiver.label(), message, remedy);
    vec![finding.only_if(!facts.config.safety.allow_non_durable_destination)]
}
