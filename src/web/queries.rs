//! The filters that a list takes in its address, alike for a page and for the API.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Problem, input};
use crate::config::Mode;
use crate::store::audit_log::AuditEntry;
use crate::store::run_history::RunFilter;
use crate::store::{Page, Run, RunState, Slice, Store};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunQuery {
    #[serde(deserialize_with = "input::optional")]
    pub job: Option<String>,
    #[serde(deserialize_with = "input::optional")]
    pub state: Option<RunState>,
    #[serde(deserialize_with = "input::optional")]
    pub mode: Option<Mode>,
}

impl RunQuery {
    pub async fn read(&self, store: &Store, slice: Slice) -> Result<Page<Run>, Problem> {
        Ok(store.runs(RunFilter { job: self.job.as_deref(), state: self.state, mode: self.mode }, slice).await?)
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
