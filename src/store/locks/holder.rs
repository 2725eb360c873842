//! Who has a job's locks, and how they are taken from a run that is hung.

use std::fmt;

use serde::Serialize;
use sqlx::{AssertSqlSafe, Connection as _};

use super::{Lock, Names, Slot, end_holders, used_by};
use crate::config::{Config, Job};
use crate::mysql::{self, Connection};
use crate::store::{EventKind, Run, Store};

/// Who keeps a job from running.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Holder {
    pub job: String,
    pub root_table: String,
    pub lock: Lock,
    pub connection_id: u64,
    /// `None` where the tracking tables do not know the holder.
    pub run: Option<Run>,
}

impl Holder {
    /// The job that `unlock` must be given, or `None` if the lock is not Rowferry's to clear.
    pub fn job_to_unlock(&self) -> Option<&str> {
        (self.lock != Lock::GoArchive).then(|| self.run.as_ref().map_or(self.job.as_str(), |run| &run.job))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, root_table, connection_id, .. } = self;
        match self.lock {
            Lock::GoArchive => {
                return write!(f, "job {job} is locked by GoArchive (connection {connection_id} on the destination)");
            }
            Lock::Job => write!(f, "job {job} is locked by ")?,
            Lock::RootTable => write!(f, "table {root_table} is locked by ")?,
        }
        let Some(run) = &self.run else {
            return write!(f, "connection {connection_id}, of a run that is starting or has other tracking tables");
        };
        let (host, pid) = (run.host.as_deref().unwrap_or("?"), run.pid.unwrap_or(0));
        write!(f, "run {} of job {} ({} by {}, process {pid} on {host})", run.id, run.job, run.mode, run.requested_by)?;
        let age = run.heartbeat_age_ms.unwrap_or(0) / 1000;
        write!(f, " since {}; its last heartbeat was {age} s ago", run.started_at.unwrap_or(run.created_at))?;
        if run.is_stale() { f.write_str(", so it is hung or cut off") } else { Ok(()) }
    }
}

/// Who holds the job's lock or its root table's, if anyone does.
pub async fn holder(store: &Store, config: &Config, job: &Job) -> mysql::Result<Option<Holder>> {
    let names = Names::new(config, job, "");
    let found = |lock, connection_id, run| Holder {
        job: job.name.clone(),
        root_table: job.root_table.clone(),
        lock,
        connection_id,
        run,
    };
    let mut destination = store.connection().await?;
    if let Some(&id) = used_by(&mut destination, &names.goarchive).await?.first() {
        return Ok(Some(found(Lock::GoArchive, id, None)));
    }
    if let Some(&id) = used_by(&mut destination, std::slice::from_ref(&names.job)).await?.first() {
        let runs = active_runs(&mut destination).await?;
        return Ok(Some(found(Lock::Job, id, owner(&mut destination, &names, runs, Slot::Job, id).await?)));
    }
    let mut source = config.source.endpoint.connect().await?;
    let mut holder = None;
    if let Some(&id) = used_by(&mut source, std::slice::from_ref(&names.root)).await?.first() {
        let runs = active_runs(&mut destination).await?;
        holder = Some(found(Lock::RootTable, id, owner(&mut source, &names, runs, Slot::Root, id).await?));
    }
    source.close().await.ok();
    Ok(holder)
}

/// Takes the locks from their holder by ending all its connections. Its open transactions roll back, and should it
/// wake, it stops before its next delete. `by` names who asked.
pub async fn clear(store: &Store, config: &Config, job: &Job, holder: &Holder, by: &str) -> mysql::Result<()> {
    if holder.job_to_unlock() != Some(&job.name) {
        return Err(mysql::Error::unexpected(format!("{holder}: that lock is not this job's to clear")));
    }
    let mut names = Names::new(config, job, "");
    let mut locks = match holder.lock {
        Lock::RootTable => vec![names.root.clone()],
        _ => vec![names.job.clone()],
    };
    if let Some(run) = &holder.run {
        // First, or the run would take its lock again.
        let reason = format!("{by} cleared its lock. Run the job again to continue.");
        store.end_elsewhere(run, &reason).await?;
        store.add_event(run.job_id, run.id, EventKind::Unlocked, &reason).await?;
        names.token = run.token.clone().unwrap_or_default();
        locks = names.slots();
    }
    for endpoint in [&config.tracking(), &config.source.endpoint] {
        let mut connection = endpoint.connect().await?;
        end_holders(&mut connection, &locks).await?;
        connection.close().await.ok();
    }
    Ok(())
}

/// The runs that may hold a lock.
async fn active_runs(connection: &mut Connection) -> mysql::Result<Vec<Run>> {
    let sql = format!(
        "{} WHERE r.id IN (SELECT MAX(id) FROM rowferry_run WHERE state IN ('running', 'paused') GROUP BY job_id)",
        Run::SELECT
    );
    match sqlx::query_as(AssertSqlSafe(sql)).fetch_all(connection).await.map_err(mysql::Error::from) {
        Err(error) if error.class == mysql::ErrorClass::Missing => Ok(Vec::new()),
        runs => runs,
    }
}

/// The run whose connection in that slot has the id given.
async fn owner(
    connection: &mut Connection,
    names: &Names,
    runs: Vec<Run>,
    slot: Slot,
    id: u64,
) -> mysql::Result<Option<Run>> {
    for run in runs {
        let names = Names { token: run.token.clone().unwrap_or_default(), ..names.clone() };
        if used_by(connection, &[names.slot(slot)]).await? == [id] {
            return Ok(Some(run));
        }
    }
    Ok(None)
}
