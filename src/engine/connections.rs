//! The servers that rows are read from and written to, and one worker's connections to them.

use std::rc::Rc;
use std::time::Duration;

use crate::archive::{self, Archive};
use crate::config::{Config, Mode};
use crate::error::BatchError;
use crate::locks::{LockNames, Slot};
use crate::session::{Role, Session, Side};
use crate::store::sources::Source;

/// The servers of a run. A restore reads from the archive and writes to the source, so there the two are swapped.
pub struct Route {
    pub from: Side,
    /// Where copies go. A purge has this only if it must check that the archive has copies of its rows.
    pub to: Option<Rc<Archive>>,
    pub tracking: Side,
}

impl Route {
    /// If `known` is given, connecting to the source fails if a different server answers at its address.
    pub fn new(config: &Config, mode: Mode, known: Option<&Source>) -> Self {
        let (source, archive) = (Side::source(config, known), Archive::new(config, known));
        let (from, to) = match mode {
            Mode::Archive | Mode::CopyOnly => (source, Some(archive)),
            Mode::Purge => (source, None),
            Mode::Restore => (archive.as_sql_tables().clone(), Some(Archive::for_restore(config, known))),
        };
        Self { from, to, tracking: Side::tracking(config) }
    }

    /// Opens a connection for reading the server that copies go to. Returns `None` if there is no such server.
    pub async fn open_reader(&self) -> Result<Option<archive::Connection>, BatchError> {
        match &self.to {
            Some(archive) => archive.open_reader().await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn connect(&self, names: &LockNames, worker: usize) -> Result<Connections, BatchError> {
        let from = async {
            let mut from = Session::open(&self.from, Role::Reader, Some((names, Slot::Reader(worker)))).await?;
            // With the checks off, no delete can cascade, even through a foreign key that is added in the middle of a
            // batch. The run's own locks, and its checks of the table definitions, prevent orphaned rows.
            from.execute("SET foreign_key_checks = 0").await.map(|_| from)
        };
        let copies = async {
            match &self.to {
                Some(archive) => archive.open_writer(Some((names, Slot::Writer(worker)))).await.map(Some),
                None => Ok(None),
            }
        };
        let tracking = async {
            if self.to.as_ref().is_some_and(|archive| archive.shares_tracking_connection()) {
                return Ok(None);
            }
            Session::open(&self.tracking, Role::Writer, Some((names, Slot::Ledger(worker)))).await.map(Some)
        };
        let (from, copies, tracking) = tokio::try_join!(from, copies, tracking)?;
        Ok(Connections { from, to: Destination { copies, tracking }, fastest_commit: None })
    }
}

/// The connections of one worker.
pub(super) struct Connections {
    pub from: Session,
    pub to: Destination,
    /// The shortest time that committing a batch's copies has taken. It estimates the fixed cost of a commit.
    pub fastest_commit: Option<Duration>,
}

/// The connections on which a batch writes its copies and its entry in the ledger. It has at least one of them.
pub(super) struct Destination {
    pub copies: Option<archive::Connection>,
    /// This is `None` if the tracking tables are written through the connection in `copies`.
    tracking: Option<Session>,
}

impl Destination {
    pub fn copies(&mut self) -> &mut archive::Connection {
        self.copies.as_mut().expect("this is called only if the route has an archive")
    }

    pub fn tracking(&mut self) -> &mut Session {
        let shared = self.copies.as_mut().map(archive::Connection::session);
        self.tracking.as_mut().or(shared).expect("there is at least one connection")
    }

    /// Begins the transaction of the copies or, if there are none, that of the ledger entry.
    pub async fn begin(&mut self) -> Result<(), BatchError> {
        match &mut self.copies {
            Some(copies) => copies.begin().await,
            None => self.tracking().execute("BEGIN").await.map(drop),
        }
    }

    /// Commits what [`Self::begin`] began, with no change to the ledger.
    pub async fn commit(&mut self) -> Result<(), BatchError> {
        match &mut self.copies {
            Some(copies) => copies.commit().await,
            None => self.tracking().execute("COMMIT").await.map(drop),
        }
    }

    /// Returns the session whose open transaction must record the batch's state. If the copies use the same connection,
    /// that session's COMMIT commits them too. Otherwise this function commits the copies first. After a crash between
    /// the two commits the ledger does not list the copies, so the next attempt treats them as existing copies and
    /// never as its own.
    pub async fn prepare_commit(&mut self) -> Result<&mut Session, BatchError> {
        if let (Some(copies), Some(tracking)) = (&mut self.copies, &mut self.tracking) {
            copies.commit().await?;
            tracking.execute("BEGIN").await?;
        }
        Ok(self.tracking())
    }
}

impl Connections {
    /// Estimates how much of the time since the last call was fixed cost, which even the smallest batch would have had.
    pub fn take_overhead(&mut self) -> Duration {
        let writing = match &mut self.to.copies {
            Some(copies) => copies.take_network_time(),
            None => self.to.tracking().take_network_time(),
        };
        // Most of the reader's round trips overlap the writer's.
        self.from.take_network_time() / 2 + writing + self.fastest_commit.unwrap_or_default()
    }

    pub fn is_reusable(&self) -> bool {
        self.from.is_reusable()
            && self.to.copies.as_ref().is_none_or(archive::Connection::is_reusable)
            && self.to.tracking.as_ref().is_none_or(Session::is_reusable)
    }

    /// The reader is closed first, because it has row locks that the application may be waiting for.
    pub async fn close(self) {
        self.from.close().await;
        if let Some(copies) = self.to.copies {
            copies.close().await;
        }
        if let Some(tracking) = self.to.tracking {
            tracking.close().await;
        }
    }
}
