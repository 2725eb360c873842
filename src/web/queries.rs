//! The query parameters that filter each list. The pages and the API share them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::job_or_run::JobOrRun;
use super::{App, Problem, input};
use crate::config::Mode;
use crate::plan::{self, RefreshDepth};
use crate::preview::PreviewRequest;
use crate::store::audit_log::AuditEntry;
use crate::store::ledger::{Checkpoint, CheckpointFilter};
use crate::store::plans::{Plan, PlanFilter, PlanState};
use crate::store::runs::RunFilter;
use crate::store::{BatchState, Page, PageRequest, Run, RunOptions, RunState, Store, UtcTime};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunQuery {
    #[serde(deserialize_with = "input::optional")]
    pub job: Option<String>,
    #[serde(deserialize_with = "input::choice")]
    pub state: Option<RunState>,
    #[serde(deserialize_with = "input::choice")]
    pub mode: Option<Mode>,
}

impl RunQuery {
    pub async fn read(&self, store: &Store, slice: PageRequest) -> Result<Page<Run>, Problem> {
        Ok(store.runs().list(RunFilter { job: self.job.as_deref(), state: self.state, mode: self.mode }, slice).await?)
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlanQuery {
    #[serde(deserialize_with = "input::optional")]
    pub job: Option<String>,
    #[serde(deserialize_with = "input::choice")]
    pub state: Option<PlanState>,
}

impl PlanQuery {
    pub async fn read(&self, app: &App, slice: PageRequest) -> Result<Page<Plan>, Problem> {
        let mut page =
            app.store.plans().list(PlanFilter { job: self.job.as_deref(), state: self.state }, slice).await?;
        let config = app.config();
        for plan in std::mem::take(&mut page.items) {
            page.items.push(plan::refresh(&app.store, &config, plan, RefreshDepth::Config).await?);
        }
        page.items.retain(|plan| self.state.is_none_or(|state| plan.state == state));
        Ok(page)
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuditQuery {
    #[serde(deserialize_with = "input::optional")]
    pub actor: Option<String>,
    /// For example, `run.launch`.
    #[serde(deserialize_with = "input::optional")]
    pub action: Option<String>,
}

impl AuditQuery {
    pub async fn read(&self, store: &Store, slice: PageRequest) -> Result<Page<AuditEntry>, Problem> {
        Ok(store.audit_log().list(self.actor.as_deref(), self.action.as_deref(), slice).await?)
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckpointQuery {
    #[serde(deserialize_with = "input::choice")]
    pub state: Option<BatchState>,
    /// Only batches that started at or after this time. `2030-01-31` and `2030-01-31T02:00` are accepted too, as UTC.
    #[serde(deserialize_with = "input::optional")]
    pub since: Option<UtcTime>,
    /// Only batches that started before this time.
    #[serde(deserialize_with = "input::optional")]
    pub until: Option<UtcTime>,
}

impl CheckpointQuery {
    pub async fn read(
        &self,
        store: &Store,
        job_or_run: &JobOrRun,
        slice: PageRequest,
    ) -> Result<Page<Checkpoint>, Problem> {
        let Some(scope) = job_or_run.scope() else { return Ok(Page::default()) };
        let Self { state, since, until } = *self;
        Ok(store.checkpoints().list(scope, CheckpointFilter { state, since, until }, slice).await?)
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModeQuery {
    /// The default is `archive`.
    mode: Option<Mode>,
}

impl ModeQuery {
    pub fn mode(&self) -> Result<Mode, Problem> {
        match self.mode {
            Some(Mode::Restore) => Err(Problem::invalid(
                "a restore needs a row or a run. Find the row or open the run, then choose Restore",
            )),
            mode => Ok(mode.unwrap_or(Mode::Archive)),
        }
    }

    pub fn request(&self) -> Result<PreviewRequest, Problem> {
        Ok(PreviewRequest { mode: self.mode()?, options: RunOptions::default() })
    }
}
