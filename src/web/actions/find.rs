//! Where a root is now, what its family holds, and bringing it back.

use schemars::JsonSchema;
use serde::Deserialize;

use super::launch::{Launch, Launched, launch};
use crate::config::{Config, Job, Mode};
use crate::plan::{self, Family, Place, Restorable, Whereabouts};
use crate::store::{RestoreSelection, RunId, RunOptions};
use crate::web::{App, Problem, Visitor, input};

/// Each key is looked up on both servers before the run is queued.
const MOST_KEYS: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Search {
    /// A root's key. Write a composite key with commas, and binary as 0x and hex.
    #[serde(default)]
    pub key: String,
    /// Every job, unless given.
    #[serde(default, deserialize_with = "input::optional")]
    pub job: Option<String>,
}

/// One answer for each job whose root table can have such a key.
pub async fn roots(app: &App, search: &Search) -> Result<Vec<Whereabouts>, Problem> {
    let config = app.config();
    let jobs = match &search.job {
        Some(name) => vec![config.job(name)?],
        None => config.jobs.values().collect(),
    };
    app.read_source(async { Ok(plan::find_in(&app.store, &config, &jobs, &search.key).await?) }).await
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct FamilyQuery {
    pub key: String,
    pub place: Place,
}

/// Shows row values, so it is logged.
pub async fn family(app: &App, visitor: &Visitor, name: &str, query: &FamilyQuery) -> Result<Family, Problem> {
    let config = app.config();
    let job = config.job(name)?;
    let read = async {
        let root = plan::find(&app.store, &config, job, &query.key).await?;
        Ok(plan::family(&config.with_archive(&root.archive_schema), job, query.place, &root.key).await?)
    };
    let family = app.read_source(read).await?;
    let detail = format!("root {} in the {}", query.key, query.place);
    app.store.log_action(&visitor.actor(), "family.read", &format!("job {}", job.name), &detail).await?;
    Ok(family)
}

/// What to bring back. Only the command line takes a condition, which would let an operator run SQL of their own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Restore {
    /// Root keys, as a search takes them. At most 100.
    pub keys: Vec<String>,
    /// In place of keys: the roots that this run archived.
    pub run: Option<RunId>,
    /// Go ahead although the rows will fire triggers.
    pub force_triggers: bool,
    /// Also take rows that have changed in the archive since they were verified, as they are now.
    pub accept_changed: bool,
}

impl Restore {
    pub fn selection(&self) -> Result<RestoreSelection, Problem> {
        match (self.keys.len(), self.run) {
            (1..=MOST_KEYS, None) => Ok(RestoreSelection::Keys(self.keys.clone())),
            (0, Some(run)) => Ok(RestoreSelection::Run(run)),
            _ => Err(Problem::invalid(format!("a restore takes either 1 to {MOST_KEYS} keys, or a run"))),
        }
    }

    /// With the config whose archive has the roots.
    pub async fn options(&self, app: &App, config: &Config, job: &Job) -> Result<(Config, RunOptions), Problem> {
        let asked = self.selection()?;
        let Restorable { selection, config } =
            app.read_source(async { Ok(plan::restorable(&app.store, config, job, asked).await?) }).await?;
        let Self { force_triggers, accept_changed, .. } = *self;
        Ok((config, RunOptions { restore: Some(selection), force_triggers, accept_changed, ..RunOptions::default() }))
    }

    pub async fn launch(
        &self,
        app: &App,
        visitor: &Visitor,
        config: &Config,
        job: &Job,
        key: Option<&str>,
    ) -> Result<Launched, Problem> {
        let (config, options) = self.options(app, config, job).await?;
        launch(app, visitor, &config, job, Launch { mode: Mode::Restore, options, plan_id: None, key }).await
    }
}
