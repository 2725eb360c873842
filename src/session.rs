//! A database connection on which every call has a timeout, and whose errors name the server.

use std::time::{Duration, Instant};

use itertools::Itertools;
use sqlx::Connection as _;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::error::{BatchError, ServerName};
use crate::locks::{LockNames, Slot};
use crate::mysql::{self, Cancellation, Connection, Endpoint, SERVER_IDENTITY, Server, TextRow};
use crate::row::{Hash, KeySet, Lock, Lookup, Projection, Reader, TableAccess, Tuples, hash};
use crate::store::sources::Source;

/// The server disconnects a reader that is silent for this long, which releases the row locks of a frozen client.
const READER_TIMEOUT_SECONDS: usize = 10;
/// A session that has been idle for longer is replaced, so that it never comes close to a timeout on the server.
pub const MAX_IDLE: Duration = Duration::from_secs(4);
/// The time limit for a scanner's statement. The server enforces it too, in case this process is killed.
const MAX_SCAN_SECONDS: u32 = 900;
/// The least time that a round trip is assumed to take, even to a server on the same machine.
const MIN_ROUND_TRIP: Duration = Duration::from_micros(300);
/// The lowest speed that a large write is allowed. Its timeout is calculated from this.
const MIN_BYTES_PER_SECOND: usize = 4 << 20;

/// What a session is used for, which decides its timeouts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Locks, reads and deletes rows, or reads them from a snapshot.
    Reader,
    /// Writes copies and the ledger. Source rows are locked while it works, so its timeouts are short.
    Writer,
    /// Reads without locks.
    Scanner,
}

/// A server to connect to, with the name that messages use for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Side {
    pub name: ServerName,
    pub endpoint: Endpoint,
    /// The identity that the server must have, if the run is bound to one server.
    pub server: Option<String>,
}

impl Side {
    /// If `known` is given, connecting fails if a different server answers at the source's address.
    pub fn source(config: &Config, known: Option<&Source>) -> Self {
        let server = known.map(|source| source.server.clone());
        Self { name: ServerName::Source, endpoint: config.source.endpoint.clone(), server }
    }

    pub fn destination(config: &Config) -> Self {
        Self { name: ServerName::Destination, endpoint: config.destination.endpoint.clone(), server: None }
    }

    pub fn tracking(config: &Config) -> Self {
        Self { name: ServerName::Destination, endpoint: config.tracking.clone(), server: None }
    }
}

/// Tracks whether a statement was left unfinished, because its future was dropped or the server did not answer. Nothing
/// more may be sent on the connection after that.
struct StatementGuard {
    is_unfinished: bool,
    /// Kills an unfinished statement when the session is dropped. Only scanners have this, because their statements can
    /// run for a long time.
    cancellation: Option<Cancellation>,
}

impl Drop for StatementGuard {
    fn drop(&mut self) {
        if let Some(cancellation) = self.cancellation.take().filter(|_| self.is_unfinished) {
            cancellation.start();
        }
    }
}

pub struct Session {
    connection: Connection,
    pub server: Server,
    /// The connection's default schema.
    pub database: String,
    pub name: ServerName,
    timeout: Duration,
    last_used: Instant,
    statement: StatementGuard,
    /// Whether the timeouts were raised for one large batch. Such a session is not reused.
    has_extended_timeouts: bool,
    round_trips: u32,
    /// The duration of the fastest statement so far, which approximates the network latency.
    fastest_round_trip: Duration,
}

impl Session {
    /// If `slot` is given, the connection takes that slot's named lock, which kills any earlier connection of the run
    /// that still holds it.
    pub async fn open(side: &Side, role: Role, slot: Option<(&LockNames, Slot)>) -> Result<Self, BatchError> {
        let connected = side.endpoint.connect_data().await;
        let (connection, server) = connected.map_err(|error| BatchError::database(side.name, error))?;
        let (settings, timeout) = match role {
            Role::Reader => {
                (format!("{}, innodb_lock_wait_timeout = 1, lock_wait_timeout = 2", reader_timeouts(0)), 60)
            }
            Role::Writer => {
                ("SET wait_timeout = 120, innodb_lock_wait_timeout = 3, lock_wait_timeout = 3".to_owned(), 5)
            }
            Role::Scanner => {
                let limit = server.limit_statement_time(MAX_SCAN_SECONDS);
                (format!("SET wait_timeout = 3600, lock_wait_timeout = 5; {limit}"), MAX_SCAN_SECONDS.into())
            }
        };
        let mut session = Self {
            connection,
            server,
            database: side.endpoint.database.clone(),
            name: side.name,
            timeout: Duration::from_secs(10),
            last_used: Instant::now(),
            statement: StatementGuard { is_unfinished: false, cancellation: None },
            has_extended_timeouts: false,
            round_trips: 0,
            fastest_round_trip: Duration::MAX,
        };
        // READ COMMITTED takes no gap locks, which would block the application and the other workers.
        let isolation = |level| format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}");
        let started = Instant::now();
        let cancellation = (role == Role::Scanner).then(|| Cancellation::new(&side.endpoint));
        let facts = format!("SELECT @@log_bin AND @@binlog_format = 'STATEMENT', {SERVER_IDENTITY}");
        let setup = [isolation("READ COMMITTED"), settings]
            .into_iter()
            .chain(cancellation.iter().map(|cancellation| cancellation.register_sql()));
        let facts = session.query(setup.chain([facts]).join("; ")).await?.remove(0);
        (session.fastest_round_trip, session.statement.cancellation) = (started.elapsed(), cancellation);
        if let Some(expected) = side.server.as_ref().filter(|expected| **expected != facts.text(1)) {
            let (name, actual) = (side.name, facts.text(1));
            return Err(BatchError::ServerChanged(format!("the {name} server changed from {expected} to {actual}")));
        }
        // With `binlog_format = STATEMENT`, the server refuses writes under READ COMMITTED.
        if role == Role::Writer && facts.flag(0) {
            session.execute(isolation("REPEATABLE READ")).await?;
        }
        if let Some((names, slot)) = slot {
            session.call(async |connection| names.take_slot(connection, slot).await).await?;
        }
        session.timeout = Duration::from_secs(timeout);
        Ok(session)
    }

    /// Runs `work` on the connection, within the session's timeout.
    pub async fn call<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> mysql::Result<T>,
    ) -> Result<T, BatchError> {
        let started = Instant::now();
        self.statement.is_unfinished = true;
        let outcome = mysql::with_timeout(self.timeout, work(&mut self.connection)).await;
        self.statement.is_unfinished = outcome.as_ref().is_err_and(|error| error.number.is_none());
        self.last_used = Instant::now();
        outcome
            .map_err(|error| BatchError::database(self.name, error))
            .inspect(|_| self.count_round_trip(started.elapsed()))
    }

    /// Runs statements that may contain keys. The statement text that a syntax error quotes is left out of the error.
    pub async fn execute(&mut self, sql: impl Into<String>) -> Result<Vec<u64>, BatchError> {
        let started = Instant::now();
        let counts = self
            .call(async |connection| mysql::execute(connection, sql).await.map_err(mysql::Error::without_statement))
            .await?;
        self.fastest_round_trip = self.fastest_round_trip.min(started.elapsed());
        Ok(counts)
    }

    pub async fn query(&mut self, sql: impl Into<String>) -> Result<Vec<TextRow>, BatchError> {
        self.call(async |connection| mysql::query(connection, sql).await).await
    }

    /// Runs the statements in as few requests as possible, and calls `each` with every row that they return.
    pub async fn for_each(
        &mut self,
        statements: impl Iterator<Item = String>,
        mut each: impl FnMut(&TextRow) -> mysql::Result<()>,
    ) -> Result<(), BatchError> {
        for (request, _) in self.server.requests(statements) {
            self.call(async |connection| mysql::for_each(connection, request, &mut each).await).await?;
        }
        Ok(())
    }

    pub async fn next_page(&mut self, reader: &mut Reader<'_>) -> Result<Option<Tuples>, BatchError> {
        self.call(async |connection| reader.next(connection).await).await
    }

    /// Reads the whole result into memory, so use it only with a projection whose rows are small.
    pub async fn all_rows(&mut self, lookup: Lookup<'_>, values: Tuples) -> Result<Tuples, BatchError> {
        let (mut reader, mut all) = (lookup.read(values), Tuples::default());
        while let Some(rows) = self.next_page(&mut reader).await? {
            rows.iter().for_each(|row| all.push(row));
        }
        Ok(all)
    }

    /// Calls `each` with every row that the lookup finds for the keys, and with the index of that row's key.
    pub async fn each_row(
        &mut self,
        lookup: Lookup<'_>,
        keys: &KeySet,
        mut each: impl FnMut(usize, &[u8]) -> Result<(), BatchError>,
    ) -> Result<(), BatchError> {
        let (layout, mut reader) = (&lookup.access.layout, lookup.read(Tuples::clone(keys)));
        while let Some(rows) = self.next_page(&mut reader).await? {
            rows.iter().try_for_each(|row| keys.index_of(layout.key(row)).map_or(Ok(()), |index| each(index, row)))?;
        }
        Ok(())
    }

    /// Returns the keys for which the lookup finds a row, in their original order.
    pub async fn present(&mut self, lookup: Lookup<'_>, keys: &Tuples) -> Result<Tuples, BatchError> {
        let keys: KeySet = keys.iter().collect();
        let mut found = vec![false; keys.len()];
        let record = |index: usize, _: &[u8]| {
            found[index] = true;
            Ok(())
        };
        self.each_row(lookup, &keys, record).await?;
        Ok(keys.iter().zip(found).filter_map(|(key, found)| found.then_some(key)).collect())
    }

    /// Returns the hash and size of each key's row, or `None` if there is no such row.
    pub async fn hashes(
        &mut self,
        access: &TableAccess,
        keys: &KeySet,
        lock: Lock,
    ) -> Result<Vec<Option<(Hash, usize)>>, BatchError> {
        let mut hashes = vec![None; keys.len()];
        let record = |index: usize, row: &[u8]| {
            hashes[index] = Some((hash(row), row.len()));
            Ok(())
        };
        self.each_row(access.by_key(Projection::Rows, lock), keys, record).await?;
        Ok(hashes)
    }

    /// Keeps a reader's transaction from timing out while the batch is working on the other server.
    pub async fn keep_alive(&mut self) -> Result<(), BatchError> {
        if self.last_used.elapsed() > Duration::from_secs(2) {
            self.execute("DO 0").await?;
        }
        Ok(())
    }

    /// Runs `own_work` on this session concurrently with `other_work`, and keeps this session's transaction alive until
    /// both have finished.
    pub async fn while_waiting_for<Own, Other>(
        &mut self,
        own_work: impl AsyncFnOnce(&mut Self) -> Result<Own, BatchError>,
        other_work: impl Future<Output = Result<Other, BatchError>>,
    ) -> Result<(Own, Other), BatchError> {
        let done = CancellationToken::new();
        let own_work = async {
            let value = own_work(self).await?;
            while done.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.is_some() {
                self.keep_alive().await?;
            }
            Ok(value)
        };
        let other_work = async {
            let _done = done.drop_guard_ref();
            other_work.await
        };
        tokio::try_join!(own_work, other_work)
    }

    /// Raises the timeouts of this writer, and of the reader that waits for it, if writing `bytes` needs more time.
    pub async fn extend_timeouts_for(&mut self, bytes: usize, reader: &mut Self) -> Result<(), BatchError> {
        let extra_seconds = bytes / MIN_BYTES_PER_SECOND;
        let timeout = Duration::from_secs(5 + extra_seconds as u64);
        if extra_seconds > 4 && timeout > self.timeout {
            reader.execute(reader_timeouts(3 * extra_seconds)).await?;
            reader.timeout += timeout - self.timeout;
            (self.timeout, self.has_extended_timeouts, reader.has_extended_timeouts) = (timeout, true, true);
        }
        Ok(())
    }

    pub fn is_reusable(&self) -> bool {
        !self.statement.is_unfinished && !self.has_extended_timeouts && self.last_used.elapsed() < MAX_IDLE
    }

    /// Ends the connection, and with it any open transaction.
    pub async fn close(self) {
        if !self.statement.is_unfinished {
            tokio::time::timeout(Duration::from_millis(200), self.connection.close()).await.ok();
        }
    }

    /// Whether the latency is so high that an extra round trip costs more than a prepared statement saves.
    pub fn has_high_latency(&self) -> bool {
        self.fastest_round_trip > Duration::from_millis(3)
    }

    /// Estimates the network time of the round trips since the last call, without the time that the server worked.
    pub fn take_network_time(&mut self) -> Duration {
        self.fastest_round_trip.max(MIN_ROUND_TRIP) * std::mem::take(&mut self.round_trips)
    }

    /// A call that returned much faster than any statement had nothing to send, so it is not counted.
    fn count_round_trip(&mut self, time: Duration) {
        self.round_trips += u32::from(time > self.fastest_round_trip / 2);
    }
}

fn reader_timeouts(extra_seconds: usize) -> String {
    let seconds = READER_TIMEOUT_SECONDS + extra_seconds;
    format!("SET wait_timeout = {seconds}, net_write_timeout = {seconds}, net_read_timeout = {seconds}")
}
