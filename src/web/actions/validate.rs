use std::collections::HashMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::{Config, Job, Mode};
use crate::preflight::{self, Finding, Report, Scope};
use crate::store::Slice;
use crate::store::validations::Validation;
use crate::web::{App, Problem, Visitor};

/// A validation with its findings.
#[derive(Serialize, JsonSchema)]
pub struct Validated {
    #[serde(flatten)]
    pub summary: Validation,
    #[serde(flatten)]
    pub report: Report,
}

/// Checks a job against both servers, and keeps the report.
pub async fn validate(
    app: &App,
    visitor: &Visitor,
    config: &Config,
    job: &Job,
    mode: Mode,
) -> Result<Validated, Problem> {
    let report = app.read_source(async { Ok(preflight::check(config, job, Scope::full(mode)).await) }).await?;
    let counts = (report.errors().count(), report.warnings().count());
    let id = app.store.add_validation((config, job), mode, &visitor.user.name, counts, &report).await?;
    let detail = format!("for {mode}: {}", report.tally());
    app.store.log_action(&visitor.actor(), "job.validate", &format!("job {}", job.name), &detail).await?;
    Validated::read(app, id).await
}

impl Validated {
    pub async fn read(app: &App, id: i64) -> Result<Self, Problem> {
        let found = app.store.validation(id).await?;
        let (summary, report) = found.ok_or_else(|| Problem::not_found(format!("there is no validation {id}")))?;
        Ok(Self { summary, report })
    }

    pub async fn latest(app: &App, job: &Job) -> Result<Option<Self>, Problem> {
        match app.store.validations(&job.name, Slice::newest(1)).await?.items.first() {
            Some(latest) => Ok(Some(Self::read(app, latest.id).await?)),
            None => Ok(None),
        }
    }
}

/// How many errors each table has, for the diagram.
pub fn failures_by_table(report: &Report) -> HashMap<String, usize> {
    report.errors().filter_map(table_of).map(str::to_owned).counts()
}

/// A subject reads `source shop.items`, `source shop.items.sku`, `items.order_id → orders` or `items(a, b) → orders`.
fn table_of(finding: &Finding) -> Option<&str> {
    match finding.subject.split_once(" → ") {
        Some((child, _)) => child.split(['.', '(']).next(),
        None => finding.subject.split('.').nth(1),
    }
}
