use crate::config::{Config, Job};
use crate::plan::{self, Preview, PreviewRequest};
use crate::preflight::{self, Report, Scope};
use crate::web::{App, Problem};

/// What `dry-run` does: the checks, and then a count of what a run would take.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct DryRun {
    #[serde(flatten)]
    pub report: Report,
    /// `None` where a check fails.
    pub preview: Option<Preview>,
}

pub async fn dry_run(app: &App, config: &Config, job: &Job, request: &PreviewRequest) -> Result<DryRun, Problem> {
    app.read_source(async {
        // Triggers are shown as a warning here. The run refuses them unless it is told to let them fire.
        let report = preflight::check(config, job, Scope { force_triggers: true, ..Scope::full(request.mode) }).await;
        if !report.passed() {
            return Ok(DryRun { report, preview: None });
        }
        Ok(DryRun { report, preview: Some(plan::preview(config, job, request).await?) })
    })
    .await
}
