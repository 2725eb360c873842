//! The filters that a list takes in its address, alike for a page and for the API.

use schemars::JsonSchema;
use serde::Deserialize;

use super::owner::Owner;
use super::{App, Problem, input};
use crate::config::Mode;
use crate::plan::{self, Look, PreviewRequest};
use crate::store::audit_log::AuditEntry;
use crate::store::checkpoints::{Checkpoint, CheckpointFilter};
use crate::store::plans::{Plan, PlanFilter, PlanState};
use crate::store::run_history::RunFilter;
use crate::store::{BatchState, Moment, Page, Run, RunOptions, RunState, Slice, Store};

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
    pub async fn read(&self, store: &Store, slice: Slice) -> Result<Page<Run>, Problem> {
        Ok(store.runs(RunFilter { job: self.job.as_deref(), state: self.state, mode: self.mode }, slice).await?)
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
    pub async fn read(&self, app: &App, slice: Slice) -> Result<Page<Plan>, Problem> {
        let mut page = app.store.plans(PlanFilter { job: self.job.as_deref(), state: self.state }, slice).await?;
        let config = app.config();
        for plan in std::mem::take(&mut page.items) {
            page.items.push(plan::refresh(&app.store, &config, plan, Look::Config).await?);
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
    /// Such as `run.launch`.
    #[serde(deserialize_with = "input::optional")]
    pub action: Option<String>,
}

impl AuditQuery {
    pub async fn read(&self, store: &Store, slice: Slice) -> Result<Page<AuditEntry>, Problem> {
        Ok(store.audit_log(self.actor.as_deref(), self.action.as_deref(), slice).await?)
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckpointQuery {
    #[serde(deserialize_with = "input::choice")]
    pub state: Option<BatchState>,
    /// Begun at this time or later. `2030-01-31` and `2030-01-31T02:00` will do too, and are in UTC.
    #[serde(deserialize_with = "input::optional")]
    pub since: Option<Moment>,
    /// Begun before this time.
    #[serde(deserialize_with = "input::optional")]
    pub until: Option<Moment>,
}

impl CheckpointQuery {
    pub async fn read(&self, store: &Store, owner: &Owner, slice: Slice) -> Result<Page<Checkpoint>, Problem> {
        let Some(scope) = owner.scope() else { return Ok(Page::default()) };
        let Self { state, since, until } = *self;
        Ok(store.checkpoints(scope, CheckpointFilter { state, since, until }, slice).await?)
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModeQuery {
    /// `archive` unless given.
    mode: Option<Mode>,
}

impl ModeQuery {
    pub fn mode(&self) -> Result<Mode, Problem> {
        match self.mode {
            Some(Mode::Restore) => {
                Err(Problem::invalid("a restore starts from the root that it takes: find that first"))
            }
            mode => Ok(mode.unwrap_or(Mode::Archive)),
        }
    }

    pub fn request(&self) -> Result<PreviewRequest, Problem> {
        Ok(PreviewRequest { mode: self.mode()?, options: RunOptions::default() })
    }
}
