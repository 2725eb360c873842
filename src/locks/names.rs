//! The names of a run's locks, and the statements that take them.

use itertools::Itertools;
use serde::Serialize;
use sqlx::Connection as _;

use crate::config::{Config, Job};
use crate::mysql::{self, Connection, literal};
use crate::row::hash;

pub const MAX_WORKERS: usize = 64;
/// How long to wait for a lock, so that a holder which is exiting has time to release it.
const LOCK_WAIT_SECONDS: u32 = 2;
const UNKNOWN_THREAD: u16 = 1094;

/// The role of a connection in a run. The names of the variants are part of lock names, so they must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Job,
    Root,
    Scanner,
    Counter,
    Spare,
    Reader(usize),
    Writer(usize),
    Ledger(usize),
}

/// A lock that can keep a run from starting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lock {
    Job,
    RootTable,
    /// GoArchive's lock on the job.
    GoArchive,
}

/// The names of one run's locks, as SQL literals. MySQL limits a lock name to 64 characters.
#[derive(Debug, Clone)]
pub struct LockNames {
    pub(super) job: String,
    pub(super) root: String,
    pub(super) goarchive: Vec<String>,
    pub token: String,
}

impl LockNames {
    pub fn new(config: &Config, job: &Job, token: &str) -> Self {
        // Names are lowercased, because some servers ignore case in schema and table names.
        let name = |kind, schema: &str, name: &str| {
            format!(
                "'rowferry:{kind}:{}'",
                hex::encode(&hash(format!("{schema}\0{name}").to_lowercase().as_bytes())[..20])
            )
        };
        // GoArchive replaces all punctuation except hyphens with underscores, and lowercases the name. MariaDB's lock
        // names are case-sensitive, so every variant is checked.
        let sanitized = job.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let goarchive = [job.name.clone(), sanitized.to_lowercase(), sanitized]
            .into_iter()
            .unique()
            .map(|name| format!("goarchive:job:{name}"));
        Self {
            job: name("job", &config.tracking.database, &job.name),
            root: name("root", &config.source.endpoint.database, &job.root_table),
            goarchive: goarchive.filter(|name| name.len() <= 64).map(|name| literal(&name)).collect(),
            token: token.to_owned(),
        }
    }

    /// Takes the slot's lock for this connection, after killing any earlier connection that still holds it.
    pub async fn take_slot(&self, connection: &mut Connection, slot: Slot) -> mysql::Result<()> {
        let name = self.slot(slot);
        if !get_lock(connection, &name, 0).await? {
            kill_holders(connection, std::slice::from_ref(&name)).await?;
            if !get_lock(connection, &name, 8).await? {
                let mut busy = mysql::Error::unexpected("an earlier connection of this run is still rolling back");
                busy.class = mysql::ErrorClass::Disconnected;
                return Err(busy);
            }
        }
        Ok(())
    }

    /// Connects and takes the lock of the job or of the root table, which is held until the connection closes. If the
    /// lock is not available, the inner error says which lock is in the way.
    pub async fn acquire(&self, config: &Config, lock: Lock) -> mysql::Result<Result<Connection, Lock>> {
        let (mut connection, slot, name) = match lock {
            Lock::RootTable => (config.source.endpoint.connect().await?, Slot::Root, &self.root),
            _ => (config.tracking.connect_tracking().await?, Slot::Job, &self.job),
        };
        // The connection must not time out: a hung run keeps its lock until a person decides to clear it.
        mysql::execute(&mut connection, "SET wait_timeout = 2147483, innodb_lock_wait_timeout = 5").await?;
        self.take_slot(&mut connection, slot).await?;
        let blocking_lock = if slot == Slot::Job && !holder_ids(&mut connection, &self.goarchive).await?.is_empty() {
            Lock::GoArchive
        } else if get_lock(&mut connection, name, LOCK_WAIT_SECONDS).await? {
            return Ok(Ok(connection));
        } else {
            lock
        };
        connection.close().await.ok();
        Ok(Err(blocking_lock))
    }

    /// An SQL condition that is true on the destination while this run holds the job's lock.
    pub fn holds_job_lock(&self) -> String {
        format!("IFNULL(IS_USED_LOCK({}) = IS_USED_LOCK({}), FALSE)", self.job, self.slot(Slot::Job))
    }

    pub(super) fn slot(&self, slot: Slot) -> String {
        literal(&format!("rowferry:{}:{slot:?}", self.token).to_lowercase())
    }

    /// The lock names of all slots. `Job` and `Root` come first, so that the run loses its locks before its workers are
    /// killed.
    pub(super) fn slots(&self) -> Vec<String> {
        let workers = (0..MAX_WORKERS).flat_map(|n| [Slot::Reader(n), Slot::Writer(n), Slot::Ledger(n)]);
        [Slot::Job, Slot::Root, Slot::Scanner, Slot::Counter, Slot::Spare]
            .into_iter()
            .chain(workers)
            .map(|slot| self.slot(slot))
            .collect()
    }
}

async fn get_lock(connection: &mut Connection, name: &str, seconds: u32) -> mysql::Result<bool> {
    Ok(mysql::query_one(connection, format!("SELECT GET_LOCK({name}, {seconds})")).await?.flag(0))
}

/// The ids of the connections that hold any of the locks.
pub(super) async fn holder_ids(connection: &mut Connection, names: &[String]) -> mysql::Result<Vec<u64>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!("SELECT {}", names.iter().map(|name| format!("IS_USED_LOCK({name})")).join(", "));
    let row = mysql::query_one(connection, sql).await?;
    Ok((0..names.len()).filter_map(|index| row.parse(index).ok()).unique().collect())
}

/// Kills the connections that hold any of the locks.
pub(super) async fn kill_holders(connection: &mut Connection, names: &[String]) -> mysql::Result<()> {
    for id in holder_ids(connection, names).await? {
        match mysql::execute(connection, format!("KILL {id}")).await {
            Err(error) if error.number != Some(UNKNOWN_THREAD) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
