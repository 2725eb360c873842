use crate::config::{Config, Job};
use crate::preflight::{self, Report, Scope};
use crate::preview::{Preview, PreviewRequest};
use crate::web::{App, Problem};

/// The result of a dry run: the findings of the checks, and the number of rows that a run would move.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct DryRun {
    #[serde(flatten)]
    pub report: Report,
    /// Null if a check fails.
    pub preview: Option<Preview>,
}

pub async fn dry_run(app: &App, config: &Config, job: &Job, request: &PreviewRequest) -> Result<DryRun, Problem> {
    app.read_source(async {
        // Triggers are shown as a warning here. The run refuses them unless `force_triggers` is set.
        let report = preflight::check(config, job, Scope { force_triggers: true, ..Scope::full(request.mode) }).await;
        if !report.passed() {
            return Ok(DryRun { report, preview: None });
        }
        Ok(DryRun { report, preview: Some(crate::preview::preview(config, job, request).await?) })
    })
    .await
}
