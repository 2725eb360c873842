//! Named server locks: the job's on the destination, and the root table's on the source. A dead process frees them.
//!
//! Each connection of a run also holds a lock named after the run's token and its own slot. That is how `unlock`
//! finds them all, and how a worker that connects again finds what is left of its last connection.

mod holder;

use itertools::Itertools;
use serde::Serialize;
use sqlx::Connection as _;

use crate::config::{Config, Job};
use crate::mysql::{self, Connection, literal};
use crate::row::hash;
pub use holder::{Holder, clear, holder};

pub const MOST_WORKERS: usize = 64;
/// How long a lock's last holder gets to finish dying.
const GRACE_SECONDS: u32 = 2;
const UNKNOWN_THREAD: u16 = 1094;

/// A connection's part in a run.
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

/// The two locks that a run needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lock {
    Job,
    RootTable,
    /// GoArchive's lock on the job.
    GoArchive,
}

/// The names of one run's locks, as SQL literals. A name has at most 64 characters.
#[derive(Debug, Clone)]
pub struct Names {
    job: String,
    root: String,
    goarchive: Vec<String>,
    pub token: String,
}

impl Names {
    pub fn new(config: &Config, job: &Job, token: &str) -> Self {
        // Some servers take a schema's or a table's name in any capitals.
        let name = |kind, schema: &str, name: &str| {
            format!(
                "'rowferry:{kind}:{}'",
                hex::encode(&hash(format!("{schema}\0{name}").to_lowercase().as_bytes())[..20])
            )
        };
        // GoArchive puts underscores for all signs but the hyphen, and folds capitals, which MariaDB's locks do not.
        let plain = job.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let goarchive = [job.name.clone(), plain.to_lowercase(), plain]
            .into_iter()
            .unique()
            .map(|name| format!("goarchive:job:{name}"));
        Self {
            job: name("job", &config.job_schema, &job.name),
            root: name("root", &config.source.endpoint.database, &job.root_table),
            goarchive: goarchive.filter(|name| name.len() <= 64).map(|name| literal(&name)).collect(),
            token: token.to_owned(),
        }
    }

    /// Takes the slot for this connection, after ending any earlier connection that still has it.
    pub async fn occupy(&self, connection: &mut Connection, slot: Slot) -> mysql::Result<()> {
        let name = self.slot(slot);
        if !get_lock(connection, &name, 0).await? {
            end_holders(connection, std::slice::from_ref(&name)).await?;
            if !get_lock(connection, &name, 8).await? {
                let mut busy = mysql::Error::unexpected("an earlier connection of this run is still rolling back");
                busy.class = mysql::ErrorClass::Disconnected;
                return Err(busy);
            }
        }
        Ok(())
    }

    /// Connects and takes the job's or the root table's lock, which lasts as long as the connection.
    /// If it cannot be had, says which lock is in the way.
    pub async fn acquire(&self, config: &Config, lock: Lock) -> mysql::Result<Result<Connection, Lock>> {
        let (mut connection, slot, name) = match lock {
            Lock::RootTable => (config.source.endpoint.connect().await?, Slot::Root, &self.root),
            _ => (config.tracking().connect_tracking().await?, Slot::Job, &self.job),
        };
        // The lock of a hung run must stay, so that a person decides.
        mysql::execute(&mut connection, "SET wait_timeout = 2147483, innodb_lock_wait_timeout = 5").await?;
        self.occupy(&mut connection, slot).await?;
        let obstacle = if slot == Slot::Job && !used_by(&mut connection, &self.goarchive).await?.is_empty() {
            Lock::GoArchive
        } else if get_lock(&mut connection, name, GRACE_SECONDS).await? {
            return Ok(Ok(connection));
        } else {
            lock
        };
        connection.close().await.ok();
        Ok(Err(obstacle))
    }

    /// A condition that holds on the destination while this run has the job's lock.
    pub(super) fn still_owned(&self) -> String {
        format!("IFNULL(IS_USED_LOCK({}) = IS_USED_LOCK({}), FALSE)", self.job, self.slot(Slot::Job))
    }

    fn slot(&self, slot: Slot) -> String {
        literal(&format!("rowferry:{}:{slot:?}", self.token).to_lowercase())
    }

    /// The locks come first, so that the run is fenced off before its workers are cut.
    fn slots(&self) -> Vec<String> {
        let workers = (0..MOST_WORKERS).flat_map(|n| [Slot::Reader(n), Slot::Writer(n), Slot::Ledger(n)]);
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
async fn used_by(connection: &mut Connection, names: &[String]) -> mysql::Result<Vec<u64>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!("SELECT {}", names.iter().map(|name| format!("IS_USED_LOCK({name})")).join(", "));
    let row = mysql::query_one(connection, sql).await?;
    Ok((0..names.len()).filter_map(|place| row.parse(place).ok()).unique().collect())
}

async fn end_holders(connection: &mut Connection, names: &[String]) -> mysql::Result<()> {
    for id in used_by(connection, names).await? {
        match mysql::execute(connection, format!("KILL {id}")).await {
            Err(error) if error.number != Some(UNKNOWN_THREAD) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
