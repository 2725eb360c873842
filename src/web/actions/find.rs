//! Finds a root row, reads it with its related rows, and restores it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::launch::{Launch, Launched, launch};
use crate::config::{Config, Job, Mode};
use crate::find::{Place, RelatedRows, RowLocation};
use crate::restore::RestoreTarget;
use crate::store::{RestoreSelection, RunId, RunOptions};
use crate::web::{App, Authentication, Problem, input};

/// Each key is looked up on both servers before the run is queued.
const MAX_KEYS: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Search {
    /// The primary key of a row in a job's table. Separate the parts of a composite key with commas, and write a
    /// binary key in hex, starting with 0x.
    #[serde(default)]
    pub key: String,
    /// The job to search. By default, all jobs are searched.
    #[serde(default, deserialize_with = "input::optional")]
    pub job: Option<String>,
}

/// Returns one result for each job whose root table can have such a key.
pub async fn roots(app: &App, search: &Search) -> Result<Vec<RowLocation>, Problem> {
    let config = app.config();
    let jobs = match &search.job {
        Some(name) => vec![config.job(name)?],
        None => config.jobs.values().collect(),
    };
    app.read_source(async { Ok(crate::find::find_in(&app.store, &config, &jobs, &search.key).await?) }).await
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct FamilyQuery {
    pub key: String,
    pub place: Place,
}

/// This reveals row values, so it is recorded in the audit log.
pub async fn family(app: &App, auth: &Authentication, name: &str, query: &FamilyQuery) -> Result<RelatedRows, Problem> {
    let config = app.config();
    let job = config.job(name)?;
    let read = async {
        let root = crate::find::find(&app.store, &config, job, &query.key).await?;
        Ok(crate::find::related_rows(&config.with_archive(&root.archive_schema), job, query.place, &root.key).await?)
    };
    let family = app.read_source(read).await?;
    let detail = format!("row {} of {} in the {}", query.key, job.root_table, query.place);
    app.store.audit_log().add(&auth.actor(), "family.read", &format!("job {}", job.name), &detail).await?;
    Ok(family)
}

/// The rows to restore. A SQL condition is accepted only on the command line, because here it would let an operator
/// run arbitrary SQL.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Restore {
    /// Up to 100 primary keys of the job's table, written as for a search.
    pub keys: Vec<String>,
    /// Restores the rows that this run archived. Give either this or `keys`.
    pub run: Option<RunId>,
    /// Allows INSERT triggers in the source to fire.
    pub force_triggers: bool,
    /// Also restores rows that have changed in the archive since they were verified, with their current values.
    pub accept_changed: bool,
}

impl Restore {
    pub fn selection(&self) -> Result<RestoreSelection, Problem> {
        match (self.keys.len(), self.run) {
            (1..=MAX_KEYS, None) => Ok(RestoreSelection::Keys(self.keys.clone())),
            (0, Some(run)) => Ok(RestoreSelection::Run(run)),
            _ => Err(Problem::invalid(format!("a restore needs either 1 to {MAX_KEYS} keys, or a run"))),
        }
    }

    /// Also returns the config for the archive that contains the rows, which may be one that the job used earlier.
    pub async fn options(&self, app: &App, config: &Config, job: &Job) -> Result<(Config, RunOptions), Problem> {
        let asked = self.selection()?;
        let RestoreTarget { selection, config } =
            app.read_source(async { Ok(crate::restore::find_target(&app.store, config, job, asked).await?) }).await?;
        let Self { force_triggers, accept_changed, .. } = *self;
        Ok((config, RunOptions { restore: Some(selection), force_triggers, accept_changed, ..RunOptions::default() }))
    }

    pub async fn launch(
        &self,
        app: &App,
        auth: &Authentication,
        config: &Config,
        job: &Job,
        key: Option<&str>,
    ) -> Result<Launched, Problem> {
        let (config, options) = self.options(app, config, job).await?;
        launch(app, auth, &config, job, Launch { mode: Mode::Restore, options, plan_id: None, key }).await
    }
}
