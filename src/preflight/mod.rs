//! The checks before a run: facts are gathered once, and then pure checks turn them into findings.

mod checks;
mod code;
mod facts;
mod report;
mod subqueries;

use itertools::Itertools;

pub use code::Code;
pub use report::{Finding, Report, Severity};

use crate::config::{Config, Job, Mode};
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
        Ok(facts) if matches!(facts.filter, Some(Ok(_))) => {
            [checks::all(&facts), subqueries::check(&config.source.endpoint, job).await].concat()
        }
        Ok(facts) => checks::all(&facts),
        Err(failures) => failures,
    };
    let wanted = |finding: &Finding| !(scope.only_unskippable && finding.code.can_be_skipped());
    let findings = findings.into_iter().filter(wanted).unique();
    Report { findings: findings.sorted_by_key(|finding| (finding.severity, finding.code)).collect() }
}
