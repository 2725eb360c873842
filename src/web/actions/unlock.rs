//! Freeing a job from a run that is hung or dead.

use crate::config::Config;
use crate::store::Run;
use crate::store::locks::{self, Holder};
use crate::web::{App, Problem, Visitor};

/// What stands in a job's way.
pub struct Blockage {
    pub job: String,
    pub holder: Option<Holder>,
    /// The holder's run, or else one that claims to be at work although its locks are free.
    pub run: Option<Run>,
}

impl Blockage {
    pub async fn find(app: &App, config: &Config, name: &str) -> Result<Option<Self>, Problem> {
        let silent = app.store.unended_runs().await?.into_iter().find(|run| run.job == name && run.is_stale());
        let holder = match config.job(name) {
            // A job that has left the config can still have a dead run.
            Err(_) if silent.is_some() => None,
            job => locks::holder(&app.store, config, job?).await?,
        };
        let run = holder.as_ref().map_or(silent, |holder| holder.run.clone());
        Ok((holder.is_some() || run.is_some()).then(|| Self { job: name.to_owned(), holder, run }))
    }

    /// Tells it from whatever may hold the job later.
    pub fn identity(&self) -> String {
        match &self.run {
            Some(run) => format!("run {}", run.id),
            None => format!("connection {}", self.holder.as_ref().map_or(0, |holder| holder.connection_id)),
        }
    }

    /// Why it may not be cleared.
    pub fn refusal(&self) -> Option<String> {
        match (self.holder.as_ref().map(Holder::job_to_unlock), &self.run) {
            (Some(None), _) => Some("the lock is GoArchive's: let that process finish, or end it".to_owned()),
            (_, Some(run)) if !run.is_stale() => Some(format!("run {} is alive: stop it instead", run.id)),
            (Some(Some(other)), _) if other != self.job => Some(format!("the lock belongs to {other}: clear it there")),
            _ => None,
        }
    }
}

/// Clears a job's lock, if it is stale and its holder is still the one that the visitor saw.
pub async fn clear(app: &App, visitor: &Visitor, name: &str, seen: &str) -> Result<(), Problem> {
    let config = app.config();
    let blockage = Blockage::find(app, &config, name).await?.filter(|blockage| blockage.identity() == seen);
    let blockage = blockage.ok_or_else(|| Problem::conflict(format!("{seen} does not hold {name} now: look again")))?;
    if let Some(refusal) = blockage.refusal() {
        return Err(Problem::conflict(refusal));
    }
    let by = &visitor.user.name;
    if let Some(holder) = &blockage.holder {
        locks::clear(&app.store, &config, config.job(name)?, holder, by).await?;
    } else if let Some(run) = &blockage.run {
        app.store.end_dead_run(run, by).await?;
    }
    Ok(app.store.log_action(&visitor.actor(), "lock.clear", &format!("job {name}"), &format!("held by {seen}")).await?)
}

/// The holder of each job's lock, as the servers have it. It connects to the source once for each free job.
pub async fn holders(app: &App) -> Result<Vec<Holder>, Problem> {
    let config = app.config();
    app.read_source(async {
        let mut holders = Vec::new();
        for job in config.jobs.values() {
            holders.extend(locks::holder(&app.store, &config, job).await?);
        }
        Ok(holders)
    })
    .await
}
