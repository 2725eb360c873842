//! Checks that commits on the receiving server survive a crash. Otherwise a copy could be lost after its original has
//! been deleted.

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
        "Commits on this server are not durable: {}. If it crashes, it could lose rows that have already been \
         deleted from the {}.",
        faults.iter().map(|(fault, _)| fault).join(" and "),
        facts.sender().place
    );
    let remedy = format!(
        "Ask the server's administrator to {}, which makes every commit there slower. To accept the risk instead, \
         set `safety.allow_non_durable_destination: true`.",
        faults.iter().map(|(_, fix)| fix).join(" and ")
    );
    let finding = Finding::error(Code::NotDurable, receiver.label(), message, remedy);
    vec![finding.error_if(!facts.config.safety.allow_non_durable_destination)]
}
