use std::collections::HashMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::{Config, Job, Mode};
use crate::preflight::{self, Report, Scope};
use crate::source::{self, IfUnreachable};
use crate::store::JobOnSource;
use crate::store::PageRequest;
use crate::store::validations::{NewValidation, Validation};
use crate::web::{App, Authentication, Problem};

/// A validation with its findings.
#[derive(Serialize, JsonSchema)]
pub struct Validated {
    #[serde(flatten)]
    pub summary: Validation,
    #[serde(flatten)]
    pub report: Report,
}

/// Checks a job against both servers, and stores the report.
pub async fn validate(
    app: &App,
    auth: &Authentication,
    config: &Config,
    job: &Job,
    mode: Mode,
) -> Result<Validated, Problem> {
    let report = app.read_source(async { Ok(preflight::check(config, job, Scope::full(mode)).await) }).await?;
    let (errors, warnings) = (report.errors().count(), report.warnings().count());
    let validation = NewValidation { mode, requested_by: &auth.user.name, errors, warnings, report: &report };
    let source = source::register(&app.store, config, IfUnreachable::AssumeLastSeen).await?;
    let id = app.store.validations().add(JobOnSource { config, job, source: &source }, validation).await?;
    let detail = format!("for {mode}: {}", report.tally());
    app.store.audit_log().add(&auth.actor(), "job.validate", &format!("job {}", job.name), &detail).await?;
    Validated::read(app, id).await
}

impl Validated {
    pub async fn read(app: &App, id: i64) -> Result<Self, Problem> {
        let found = app.store.validations().get(id).await?;
        let (summary, report) = found.ok_or_else(|| Problem::not_found(format!("there is no validation {id}")))?;
        Ok(Self { summary, report })
    }

    pub async fn latest(app: &App, job: &Job) -> Result<Option<Self>, Problem> {
        match app.store.validations().list(&job.name, PageRequest::newest(1)).await?.items.first() {
            Some(latest) => Ok(Some(Self::read(app, latest.id).await?)),
            None => Ok(None),
        }
    }
}

/// How many errors each table has, for the diagram.
pub fn failures_by_table(report: &Report) -> HashMap<String, usize> {
    report.errors().filter_map(|finding| finding.table.clone()).counts()
}
