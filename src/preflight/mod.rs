//! The checks before a run: facts are gathered once, and then pure checks turn them into findings.

mod checks;
mod code;
mod facts;
mod filter;
mod report;
pub mod yaml;

use itertools::Itertools;

pub use code::Code;
pub use report::{Finding, Report, Severity};

use crate::config::{Config, Filter, Job, Mode};
use crate::mysql::Endpoint;
use facts::Facts;

/// What the checks are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    pub mode: Mode,
    /// Triggers on the source's tables, or a restore's on the archive's, may fire.
    pub force_triggers: bool,
    /// Leaves out the checks that `--skip-validate-preflight` skips.
    pub only_unskippable: bool,
}

impl Scope {
    /// Every check for this mode, with no trigger allowed.
    pub fn full(mode: Mode) -> Self {
        Self { mode, force_triggers: false, only_unskippable: false }
    }
}

/// Checks a job against both servers, on connections of its own. It changes nothing.
pub async fn check(config: &Config, job: &Job, scope: Scope) -> Report {
    let findings = match Facts::gather(config, job, scope).await {
        Ok(facts) if facts.applies_filter() => {
            let subject = format!("jobs.{}.where", job.name);
            let filtered = filter::check(&config.source.endpoint, &job.root_table, &job.filter, &subject).await;
            [checks::all(&facts), filtered].concat()
        }
        Ok(facts) => checks::all(&facts),
        Err(failures) => failures,
    };
    let wanted = |finding: &Finding| !(scope.only_unskippable && finding.code.can_be_skipped());
    report(findings.into_iter().filter(wanted))
}

/// Checks a condition on one table of the endpoint's schema as a job's `where` is checked.
pub async fn check_condition(endpoint: &Endpoint, table: &str, filter: &Filter) -> Report {
    report(filter::check(endpoint, table, filter, "--where").await.into_iter())
}

fn report(findings: impl Iterator<Item = Finding>) -> Report {
    Report { findings: findings.unique().sorted_by_key(|finding| (finding.severity, finding.code)).collect() }
}
