//! Where a root is now, what its family holds, and bringing it back.

use schemars::JsonSchema;
use serde::Deserialize;

use super::launch::{Launch, Launched, launch};
use crate::config::{Config, Job, Mode};
use crate::plan::{self, Family, Place, Whereabouts};
use crate::store::{RestoreSelection, RunOptions};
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
    let family = app.read_source(async { Ok(plan::family(&config, job, query.place, &query.key).await?) }).await?;
    let detail = format!("root {} in the {}", query.key, query.place);
    app.store.log_action(&visitor.actor(), "family.read", &format!("job {}", job.name), &detail).await?;
    Ok(family)
}

pub async fn restore(
    app: &App,
    visitor: &Visitor,
    config: &Config,
    job: &Job,
    asked: RestoreSelection,
    key: Option<&str>,
) -> Result<Launched, Problem> {
    let options = restore_options(app, config, job, asked).await?;
    launch(app, visitor, config, job, Launch { mode: Mode::Restore, options, plan_id: None, key }).await
}

pub async fn restore_options(
    app: &App,
    config: &Config,
    job: &Job,
    asked: RestoreSelection,
) -> Result<RunOptions, Problem> {
    match &asked {
        RestoreSelection::Keys(keys) if !(1..=MOST_KEYS).contains(&keys.len()) => {
            return Err(Problem::invalid(format!("there are {} keys: give 1 to {MOST_KEYS}", keys.len())));
        }
        // It would let anyone with the role run SQL of their own.
        RestoreSelection::Where(_) => return Err(Problem::invalid("only `rowferry restore` takes a condition")),
        _ => {}
    }
    let checked = app.read_source(async { Ok(plan::restorable(&app.store, config, job, asked).await?) }).await?;
    Ok(RunOptions { restore: Some(checked), ..RunOptions::default() })
}
