//! The checks before a run. Facts about both servers are gathered once, and pure functions then turn them into
//! findings.

mod checks;
mod code;
mod facts;
mod filter;
mod report;
mod scope;
pub mod yaml;

use itertools::Itertools;

pub use code::Code;
pub use report::{Finding, Report, Severity};
pub use scope::Scope;

use crate::config::{Config, Filter, Job};
use crate::mysql::Endpoint;
use facts::Facts;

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
    let wanted = |finding: &Finding| !(scope.only_required && finding.code.can_be_skipped());
    report(findings.into_iter().filter(wanted))
}

/// Checks a condition on one table of the endpoint's schema, in the same way as a job's `where`.
pub async fn check_condition(endpoint: &Endpoint, table: &str, filter: &Filter) -> Report {
    report(filter::check(endpoint, table, filter, "--where").await.into_iter())
}

fn report(findings: impl Iterator<Item = Finding>) -> Report {
    Report { findings: findings.unique().sorted_by_key(|finding| (finding.severity, finding.code)).collect() }
}
