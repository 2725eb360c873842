//! Clears the locks of a run that has hung or died.

use crate::config::Config;
use crate::locks::{self, LockHolder};
use crate::store::Run;
use crate::web::{App, Authentication, Problem};

/// The lock or the dead run that keeps a job from running.
pub struct JobBlocker {
    pub job: String,
    pub holder: Option<LockHolder>,
    /// The holder's run, or else a run that is still recorded as active although its locks are free.
    pub run: Option<Run>,
}

impl JobBlocker {
    pub async fn find(app: &App, config: &Config, name: &str) -> Result<Option<Self>, Problem> {
        let stale = app.store.runs().unended().await?.into_iter().find(|run| run.job == name && run.is_stale());
        let holder = match config.job(name) {
            // A job that was removed from the config can still have a dead run.
            Err(_) if stale.is_some() => None,
            job => locks::holder(&app.store, config, job?).await?,
        };
        let run = holder.as_ref().map_or(stale, |holder| holder.run.clone());
        Ok((holder.is_some() || run.is_some()).then(|| Self { job: name.to_owned(), holder, run }))
    }

    /// Identifies this holder, so that a confirmation cannot clear a lock that another one has taken since.
    pub fn identity(&self) -> String {
        match &self.run {
            Some(run) => format!("run {}", run.id),
            None => format!("connection {}", self.holder.as_ref().map_or(0, |holder| holder.connection_id)),
        }
    }

    /// Returns why the lock may not be cleared, or `None` if it may.
    pub fn refusal(&self) -> Option<String> {
        match (self.holder.as_ref().map(LockHolder::job_to_unlock), &self.run) {
            (Some(None), _) => Some("GoArchive holds this lock. Let that process finish, or end it".to_owned()),
            (_, Some(run)) if !run.is_stale() => {
                Some(format!("run {} is still sending heartbeats. Stop the run instead", run.id))
            }
            (Some(Some(other)), _) if other != self.job => {
                Some(format!("the lock belongs to job {other}. Clear that job's lock instead"))
            }
            _ => None,
        }
    }
}

/// Clears a job's lock, if it is stale and its holder is still the one that the user saw.
pub async fn clear(app: &App, auth: &Authentication, name: &str, seen: &str) -> Result<(), Problem> {
    let config = app.config();
    let blocker = JobBlocker::find(app, &config, name).await?.filter(|blocker| blocker.identity() == seen);
    let blocker = blocker.ok_or_else(|| {
        Problem::conflict(format!("{seen} does not hold the lock of job {name} now. Check the locks again"))
    })?;
    if let Some(refusal) = blocker.refusal() {
        return Err(Problem::conflict(refusal));
    }
    let by = &auth.user.name;
    if let Some(holder) = &blocker.holder {
        locks::clear(&app.store, &config, config.job(name)?, holder, by).await?;
    } else if let Some(run) = &blocker.run {
        app.store.control().end_dead_run(run, by).await?;
    }
    Ok(app
        .store
        .audit_log()
        .add(&auth.actor(), "lock.clear", &format!("job {name}"), &format!("held by {seen}"))
        .await?)
}

/// Asks the servers who holds each job's lock. It connects to the source once for each job that is not locked.
pub async fn holders(app: &App) -> Result<Vec<LockHolder>, Problem> {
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
