//! Reads and removes archived rows, and begins and commits the work of a batch.

use std::borrow::BorrowMut;
use std::collections::HashMap;
use std::rc::Rc;

use super::Archive;
use super::history::{RowHistory, histories};
use super::mysql::{StoredRows, VerifiedRows, VersionReason, read, remove, triggers, versions};
use crate::config::Mode;
use crate::error::{BatchError, unless_absent};
use crate::locks::{LockNames, Slot};
use crate::mysql;
use crate::row::{Hash, KeySet, Lock, Projection, Tuples};
use crate::session::{Role, Session};
use crate::store::ledger::{History, RootKeyRange};
use crate::store::{BatchId, Note};
use crate::tables::{Described, JobTable, ResolvedJob, ServerTable, Step, describe};

/// A connection to an archive. It owns its session, or borrows the one on which a restore has locked rows.
pub struct Connection<S = Session> {
    pub(super) archive: Rc<Archive>,
    pub(super) session: S,
}

/// How a row's copy compares with the row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyState {
    Missing,
    Different,
    Identical,
}

impl Archive {
    /// Opens a connection that only reads. It has a long timeout.
    pub async fn open_reader(self: &Rc<Self>) -> Result<Connection, BatchError> {
        Ok(Connection { archive: self.clone(), session: Session::open(&self.side, Role::Scanner, None).await? })
    }

    /// Opens a connection that writes batches. It has a short timeout, because rows stay locked in the source while it
    /// waits for an answer.
    pub async fn open_writer(self: &Rc<Self>, slot: Option<(&LockNames, Slot)>) -> Result<Connection, BatchError> {
        let mut session = Session::open(&self.side, Role::Writer, slot).await?;
        // In a restore this is the production server, where an idle transaction must not keep its locks for long.
        let timeout = if self.is_source { ", wait_timeout = 30" } else { "" };
        session.execute(self.foreign_key_setting() + timeout).await?;
        Ok(Connection { archive: self.clone(), session })
    }

    /// Borrows a session that was opened on [`Self::as_sql_tables`], and works within its transaction.
    pub fn on<'s>(self: &Rc<Self>, session: &'s mut Session) -> Connection<&'s mut Session> {
        Connection { archive: self.clone(), session }
    }
}

impl Connection {
    pub fn is_reusable(&self) -> bool {
        self.session.is_reusable()
    }

    /// Closes the connection, which rolls back any work that was not committed.
    pub async fn close(self) {
        self.session.close().await;
    }
}

impl<S: BorrowMut<Session>> Connection<S> {
    /// The MySQL session underneath. It is for writing the tracking tables where the archive shares its connection with
    /// them, and for a restore's checks on the source.
    pub fn session(&mut self) -> &mut Session {
        self.session.borrow_mut()
    }

    pub fn take_network_time(&mut self) -> std::time::Duration {
        self.session().take_network_time()
    }

    pub async fn begin(&mut self) -> Result<(), BatchError> {
        self.session().execute("BEGIN").await.map(drop)
    }

    /// Begins a transaction like [`Self::begin`], and returns the keys for which the table has no row.
    pub async fn begin_and_find_missing(&mut self, table: &JobTable, keys: &KeySet) -> Result<KeySet, BatchError> {
        read::begin_and_find_missing(self.session(), table, keys).await
    }

    /// Makes the batch's work durable.
    pub async fn commit(&mut self) -> Result<(), BatchError> {
        self.session().execute("COMMIT").await.map(drop)
    }

    pub async fn describe(&mut self, tables: &[&str]) -> Result<Vec<Described>, BatchError> {
        describe(self.session(), tables).await
    }

    /// Pairs a table of a purge with the archive table of the same name. Returns `None` if the archive has no such
    /// table, or if that table could not store a complete copy of a row.
    pub async fn pair_with(&mut self, source_table: &JobTable) -> Result<Option<JobTable>, BatchError> {
        let target = unless_absent(self.describe(&[source_table.name()]).await)?.and_then(|mut tables| tables.pop());
        let pair = |target| {
            JobTable::new(
                Mode::Archive,
                source_table.from.described(),
                Some(target),
                &source_table.layout.key_names(),
                &[],
            )
        };
        Ok(target.and_then(|target| pair(target).ok()))
    }

    /// Fails if an INSERT trigger has been added to one of the job's tables, where it could change the copies.
    pub async fn confirm_no_triggers(&mut self, resolved: &ResolvedJob) -> Result<(), BatchError> {
        triggers::confirm_none(&self.archive, self.session.borrow_mut(), resolved).await
    }

    pub async fn has_rows(&mut self, table: &str) -> Result<bool, BatchError> {
        read::has_rows(self.session(), table).await
    }

    /// Returns an SQL condition that is true for every key in the table. If the key starts with an integer, the
    /// condition excludes keys outside the table's range. Returns `None` for an empty table.
    pub async fn key_range(&mut self, table: &JobTable, qualifier: &str) -> Result<Option<String>, BatchError> {
        read::key_range(self.session(), table, qualifier).await
    }

    /// Returns the keys for which the table has a row.
    pub async fn present(&mut self, table: &JobTable, keys: &Tuples, lock: Lock) -> Result<Tuples, BatchError> {
        self.session().present(table.target().server_table.access.by_key(Projection::Links, lock), keys).await
    }

    /// Returns, for each key, the hash and size of its copy, if there is one.
    pub async fn hashes(
        &mut self,
        table: &JobTable,
        keys: &KeySet,
        lock: Lock,
    ) -> Result<Vec<Option<(Hash, usize)>>, BatchError> {
        self.session().hashes(&table.target().server_table.access, keys, lock).await
    }

    /// Compares the rows on `from` with their copies. Only the rows that have a copy are read. `lock` applies to the
    /// copies.
    pub async fn compare(
        &mut self,
        from: &mut Session,
        table: &JobTable,
        keys: &KeySet,
        lock: Lock,
    ) -> Result<Vec<CopyState>, BatchError> {
        let at_table = |error: BatchError| error.at(table.name());
        let copies = from.while_waiting_for(async |_| Ok(()), self.hashes(table, keys, lock));
        let ((), copies) = copies.await.map_err(at_table)?;
        let found: KeySet = keys.iter().zip(&copies).filter(|(_, copy)| copy.is_some()).map(|(key, _)| key).collect();
        let mut originals = from.hashes(&table.from.access, &found, Lock::None).await.map_err(at_table)?.into_iter();
        let state = |copy| match copy {
            None => CopyState::Missing,
            Some(_) if originals.next() == Some(copy) => CopyState::Identical,
            Some(_) => CopyState::Different,
        };
        Ok(copies.into_iter().map(state).collect())
    }

    /// Hashes rows as the batch that verified them did, even if their columns have been widened since.
    /// The inner error says why the table can no longer be read that way.
    pub async fn read_as_verified(
        &mut self,
        rows: StoredRows<'_>,
        keys: &KeySet,
    ) -> Result<Result<VerifiedRows, String>, BatchError> {
        read::as_verified(&self.archive, self.session.borrow_mut(), rows, keys).await
    }

    /// Returns the batch history of each key's row. If `near` is given, the batches of those root rows are searched
    /// first.
    pub async fn histories(
        &mut self,
        table: &str,
        keys: &KeySet,
        near: Option<&RootKeyRange>,
    ) -> Result<Vec<RowHistory>, BatchError> {
        histories(&self.archive, self.session.borrow_mut(), table, keys, near).await
    }

    /// Queries this archive's batch history in the tracking tables.
    pub async fn with_history<T>(
        &mut self,
        work: impl AsyncFnOnce(&History, &mut mysql::Connection) -> mysql::Result<T>,
    ) -> Result<T, BatchError> {
        self.archive.with_history(self.session.borrow_mut(), work).await
    }

    /// Removes copies whose originals are locked by the session `from`.
    pub async fn remove(&mut self, from: &mut Session, copies: &[(&JobTable, Tuples)]) -> Result<(), BatchError> {
        remove::copies(&self.archive, self.session.borrow_mut(), Some(from), copies).await
    }

    /// Moves locked copies out of their table, and keeps them as older versions.
    pub async fn move_to_versions(
        &mut self,
        batch: BatchId,
        table: &JobTable,
        keys: &Tuples,
        reason: VersionReason,
    ) -> Result<Note, BatchError> {
        versions::move_out(&self.archive, self.session.borrow_mut(), batch, table, keys, reason).await
    }

    /// Copies locked rows to their versions table. A restore does this before it removes rows whose values it cannot
    /// all restore, or that another source has also archived.
    pub async fn keep_as_versions(
        &mut self,
        batch: BatchId,
        table: &ServerTable,
        keys: &Tuples,
    ) -> Result<(), BatchError> {
        versions::keep(&self.archive, self.session.borrow_mut(), batch, table, keys, VersionReason::Restored).await
    }

    /// Returns, for each parent in the archive, the `_rowferry_version` of each child that a conflict has moved to the
    /// versions table.
    pub async fn displaced_children(
        &mut self,
        resolved: &ResolvedJob,
        step: &Step,
    ) -> Result<HashMap<Vec<u8>, Vec<i64>>, BatchError> {
        versions::displaced_children(self.session(), resolved, step).await
    }
}
