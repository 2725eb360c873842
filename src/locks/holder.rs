//! Finds out who holds a job's locks, and takes them away from a run that is hung.

use std::fmt;

use serde::Serialize;
use sqlx::Connection as _;

use super::names::{Lock, LockNames, Slot, holder_ids, kill_holders};
use crate::config::{Config, Job};
use crate::mysql::{self, Connection};
use crate::store::{EventKind, Run, Store};

/// The holder of a lock that keeps a job from running.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct LockHolder {
    pub job: String,
    pub root_table: String,
    pub lock: Lock,
    pub connection_id: u64,
    /// The run that holds the lock, or null if the tracking tables do not know the holder.
    pub run: Option<Run>,
}

impl LockHolder {
    /// The job name to pass to `unlock`, or `None` if the lock is GoArchive's, which Rowferry does not clear.
    pub fn job_to_unlock(&self) -> Option<&str> {
        (self.lock != Lock::GoArchive).then(|| self.run.as_ref().map_or(self.job.as_str(), |run| &run.job))
    }
}

impl fmt::Display for LockHolder {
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
            return write!(
                f,
                "connection {connection_id}, which belongs to a run that is still starting \
                 or that uses other tracking tables"
            );
        };
        let (host, pid) = (run.host.as_deref().unwrap_or("?"), run.pid.unwrap_or(0));
        write!(f, "run {}", run.id)?;
        if self.lock != Lock::Job || run.job != *job {
            write!(f, " of job {}", run.job)?;
        }
        write!(f, " ({} by {}, process {pid} on {host})", run.mode, run.requested_by)?;
        let age = run.heartbeat_age_ms.unwrap_or(0) / 1000;
        write!(f, " since {}; its last heartbeat was {age} s ago", run.started_at.unwrap_or(run.created_at))?;
        if run.is_stale() { f.write_str(", so it is hung or has lost its network connection") } else { Ok(()) }
    }
}

/// Returns the holder of the job's lock or of its root table's lock, if there is one.
pub async fn holder(store: &Store, config: &Config, job: &Job) -> mysql::Result<Option<LockHolder>> {
    let names = LockNames::new(config, job, "");
    let found = |lock, connection_id, run| LockHolder {
        job: job.name.clone(),
        root_table: job.root_table.clone(),
        lock,
        connection_id,
        run,
    };
    let holders = holder_ids(&mut *store.connection().await?, &names.goarchive).await?;
    if let Some(&id) = holders.first() {
        return Ok(Some(found(Lock::GoArchive, id, None)));
    }
    let holders = holder_ids(&mut *store.connection().await?, std::slice::from_ref(&names.job)).await?;
    if let Some(&id) = holders.first() {
        let runs = store.runs().active().await?;
        return Ok(Some(found(
            Lock::Job,
            id,
            run_of_connection(&mut *store.connection().await?, &names, runs, Slot::Job, id).await?,
        )));
    }
    let mut source = config.source.endpoint.connect().await?;
    let mut holder = None;
    if let Some(&id) = holder_ids(&mut source, std::slice::from_ref(&names.root)).await?.first() {
        let runs = store.runs().active().await?;
        holder = Some(found(Lock::RootTable, id, run_of_connection(&mut source, &names, runs, Slot::Root, id).await?));
    }
    source.close().await.ok();
    Ok(holder)
}

/// Clears the locks by killing all connections of their holder. Its open transactions roll back, and if it continues,
/// it stops before its next delete. `by` is the name of the user who asked for this.
pub async fn clear(store: &Store, config: &Config, job: &Job, holder: &LockHolder, by: &str) -> mysql::Result<()> {
    if holder.job_to_unlock() != Some(&job.name) {
        return Err(mysql::Error::unexpected(format!("{holder}. That lock cannot be cleared through this job")));
    }
    let mut names = LockNames::new(config, job, "");
    let mut locks = match holder.lock {
        Lock::RootTable => vec![names.root.clone()],
        _ => vec![names.job.clone()],
    };
    if let Some(run) = &holder.run {
        // The run is marked as ended first, or it would reconnect and take its lock again.
        let reason = format!("{by} cleared the run's lock. Run the job again to continue.");
        store.control().end_from_outside(run, &reason).await?;
        store.events().add(run.job_id, run.id, EventKind::Unlocked, &reason).await?;
        names.token = run.token.clone().unwrap_or_default();
        locks = names.slots();
    }
    for endpoint in [&config.tracking, &config.source.endpoint] {
        let mut connection = endpoint.connect().await?;
        kill_holders(&mut connection, &locks).await?;
        connection.close().await.ok();
    }
    Ok(())
}

/// Finds the run whose connection in the given slot has the given id.
async fn run_of_connection(
    connection: &mut Connection,
    names: &LockNames,
    runs: Vec<Run>,
    slot: Slot,
    id: u64,
) -> mysql::Result<Option<Run>> {
    for run in runs {
        let names = LockNames { token: run.token.clone().unwrap_or_default(), ..names.clone() };
        if holder_ids(connection, &[names.slot(slot)]).await? == [id] {
            return Ok(Some(run));
        }
    }
    Ok(None)
}
