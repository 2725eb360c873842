//! A connection that never waits for ever, and says which server an error came from.

use std::time::{Duration, Instant};

use itertools::Itertools;
use sqlx::Connection as _;
use tokio_util::sync::CancellationToken;

use super::Setback;
use crate::mysql::{self, Cancellation, Connection, Endpoint, IDENTITY, Server, TextRow};
use crate::row::{KeySet, Lookup, Reader, Tuples};
use crate::store::locks::{Names, Slot};

/// The server ends a reader that is silent for this long, which frees the rows of a frozen client.
const READER_TIMEOUT_SECONDS: usize = 10;
/// A session that has rested longer is replaced, so that no server timeout is ever near.
pub const MOST_IDLE: Duration = Duration::from_secs(4);
/// The server enforces it too, for a process that was killed.
const LONGEST_SCAN_SECONDS: u32 = 900;
/// The least speed at which a server is still taken to be making progress with a large write.
const SLOWEST_BYTES_PER_SECOND: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Locks, reads and deletes rows, or reads them from a snapshot.
    Reader,
    /// Writes copies and the ledger. Source rows are locked while it works, so it gets little time.
    Writer,
    /// Reads without locks.
    Scanner,
}

/// A server, and what messages call it.
#[derive(Debug, Clone)]
pub struct Side {
    pub name: &'static str,
    pub endpoint: Endpoint,
    /// Who must answer there, for a run that is bound to one server.
    pub server: Option<String>,
}

/// Whether a future of a connection was dropped, so that nothing more may be sent on it.
struct Abandoned {
    is: bool,
    /// A scanner's statement may run for long, and must not outlive the work that asked for it.
    cancellation: Option<Cancellation>,
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        if let Some(cancellation) = self.cancellation.take().filter(|_| self.is) {
            cancellation.start();
        }
    }
}

pub struct Session {
    connection: Connection,
    pub server: Server,
    name: &'static str,
    patience: Duration,
    last_used: Instant,
    abandoned: Abandoned,
    /// Its timeouts were raised for one large batch.
    stretched: bool,
    pub round_trips: u32,
    /// The time of its quickest statement, which is about that of the link alone.
    pub quickest: Duration,
}

impl Session {
    pub async fn open(side: &Side, role: Role, slot: Option<(&Names, Slot)>) -> Result<Self, Setback> {
        let connected = side.endpoint.connect_data().await;
        let (connection, server) =
            connected.map_err(|error| Setback::Database { place: side.name.to_owned(), error })?;
        let (settings, patience) = match role {
            Role::Reader => {
                (format!("{}, innodb_lock_wait_timeout = 1, lock_wait_timeout = 2", reader_timeouts(0)), 60)
            }
            Role::Writer => {
                ("SET wait_timeout = 120, innodb_lock_wait_timeout = 3, lock_wait_timeout = 3".to_owned(), 5)
            }
            Role::Scanner => {
                let limit = server.limit_statement_time(LONGEST_SCAN_SECONDS);
                (format!("SET wait_timeout = 3600, lock_wait_timeout = 5; {limit}"), LONGEST_SCAN_SECONDS.into())
            }
        };
        let mut session = Self {
            connection,
            server,
            name: side.name,
            patience: Duration::from_secs(10),
            last_used: Instant::now(),
            abandoned: Abandoned { is: false, cancellation: None },
            stretched: false,
            round_trips: 0,
            quickest: Duration::MAX,
        };
        // READ COMMITTED takes no gap locks, which would keep the application and the other workers out.
        let isolation = |level| format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}");
        let started = Instant::now();
        let cancellation = (role == Role::Scanner).then(|| Cancellation::new(&side.endpoint));
        let facts = format!("SELECT @@log_bin AND @@binlog_format = 'STATEMENT', {IDENTITY}");
        let setup =
            [isolation("READ COMMITTED"), settings].into_iter().chain(cancellation.iter().map(|own| own.enrol()));
        let facts = session.query(setup.chain([facts]).join("; ")).await?.remove(0);
        (session.quickest, session.abandoned.cancellation) = (started.elapsed(), cancellation);
        if let Some(expected) = side.server.as_ref().filter(|expected| **expected != facts.text(1)) {
            let (name, now) = (side.name, facts.text(1));
            return Err(Setback::ServerChanged(format!("the {name} server changed from {expected} to {now}")));
        }
        // A statement binlog refuses writes at that level.
        if role == Role::Writer && facts.flag(0) {
            session.execute(isolation("REPEATABLE READ")).await?;
        }
        if let Some((names, slot)) = slot {
            session.call(async |connection| names.occupy(connection, slot).await).await?;
        }
        session.patience = Duration::from_secs(patience);
        Ok(session)
    }

    pub async fn call<T>(&mut self, work: impl AsyncFnOnce(&mut Connection) -> mysql::Result<T>) -> Result<T, Setback> {
        let started = Instant::now();
        self.abandoned.is = true;
        let outcome = mysql::within(self.patience, work(&mut self.connection)).await;
        self.abandoned.is = outcome.as_ref().is_err_and(|error| error.number.is_none());
        self.last_used = Instant::now();
        outcome
            .map_err(|error| Setback::Database { place: self.name.to_owned(), error })
            .inspect(|_| self.count_trip(started.elapsed()))
    }

    /// For statements that may hold keys, which a syntax error would quote.
    pub async fn execute(&mut self, sql: impl Into<String>) -> Result<Vec<u64>, Setback> {
        let started = Instant::now();
        let counts = self
            .call(async |connection| mysql::execute(connection, sql).await.map_err(mysql::Error::without_statement))
            .await?;
        self.quickest = self.quickest.min(started.elapsed());
        Ok(counts)
    }

    pub async fn query(&mut self, sql: impl Into<String>) -> Result<Vec<TextRow>, Setback> {
        self.call(async |connection| mysql::query(connection, sql).await).await
    }

    /// Runs the statements in as few requests as it can, and passes on each row of their answers.
    pub async fn for_each(
        &mut self,
        statements: impl Iterator<Item = String>,
        mut each: impl FnMut(&TextRow) -> mysql::Result<()>,
    ) -> Result<(), Setback> {
        for (request, _) in self.server.requests(statements) {
            self.call(async |connection| mysql::for_each(connection, request, &mut each).await).await?;
        }
        Ok(())
    }

    pub async fn next_page(&mut self, reader: &mut Reader<'_>) -> Result<Option<Tuples>, Setback> {
        self.call(async |connection| reader.next(connection).await).await
    }

    /// For a projection whose rows are small.
    pub async fn all_rows(&mut self, lookup: Lookup<'_>, values: Tuples) -> Result<Tuples, Setback> {
        let (mut reader, mut all) = (lookup.read(values), Tuples::default());
        while let Some(rows) = self.next_page(&mut reader).await? {
            rows.iter().for_each(|row| all.push(row));
        }
        Ok(all)
    }

    /// Passes on each row that the lookup finds under one of the keys, with that key's place.
    pub async fn each_row(
        &mut self,
        lookup: Lookup<'_>,
        keys: &KeySet,
        mut each: impl FnMut(usize, &[u8]) -> Result<(), Setback>,
    ) -> Result<(), Setback> {
        let (layout, mut reader) = (&lookup.access.layout, lookup.read(Tuples::clone(keys)));
        while let Some(rows) = self.next_page(&mut reader).await? {
            rows.iter().try_for_each(|row| keys.place(layout.key(row)).map_or(Ok(()), |place| each(place, row)))?;
        }
        Ok(())
    }

    /// Those of the keys under which the lookup finds a row, in their order.
    pub async fn present(&mut self, lookup: Lookup<'_>, keys: &Tuples) -> Result<Tuples, Setback> {
        let keys: KeySet = keys.iter().collect();
        let mut found = vec![false; keys.len()];
        let note = |place: usize, _: &[u8]| {
            found[place] = true;
            Ok(())
        };
        self.each_row(lookup, &keys, note).await?;
        Ok(keys.iter().zip(found).filter_map(|(key, found)| found.then_some(key)).collect())
    }

    /// Keeps a reader's transaction alive while the work is on the other side.
    pub async fn keep_alive(&mut self) -> Result<(), Setback> {
        if self.last_used.elapsed() > Duration::from_secs(2) {
            self.execute("DO 0").await?;
        }
        Ok(())
    }

    /// Does its own work while the other server does some, and keeps its transaction alive until that is done too.
    pub async fn beside<Own, Other>(
        &mut self,
        own: impl AsyncFnOnce(&mut Self) -> Result<Own, Setback>,
        other: impl Future<Output = Result<Other, Setback>>,
    ) -> Result<(Own, Other), Setback> {
        let done = CancellationToken::new();
        let own = async {
            let value = own(self).await?;
            while done.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.is_some() {
                self.keep_alive().await?;
            }
            Ok(value)
        };
        let other = async {
            let _done = done.drop_guard_ref();
            other.await
        };
        tokio::try_join!(own, other)
    }

    /// Gives a writer, and the reader that waits for it, the time that so many bytes need.
    pub async fn allow_for(&mut self, bytes: usize, reader: &mut Self) -> Result<(), Setback> {
        let more = bytes / SLOWEST_BYTES_PER_SECOND;
        let patience = Duration::from_secs(5 + more as u64);
        if more > 4 && patience > self.patience {
            reader.execute(reader_timeouts(3 * more)).await?;
            reader.patience += patience - self.patience;
            (self.patience, self.stretched, reader.stretched) = (patience, true, true);
        }
        Ok(())
    }

    pub fn is_fit(&self) -> bool {
        !self.abandoned.is && !self.stretched && self.last_used.elapsed() < MOST_IDLE
    }

    /// Ends the connection, and with it any open transaction.
    pub async fn close(self) {
        if !self.abandoned.is {
            tokio::time::timeout(Duration::from_millis(200), self.connection.close()).await.ok();
        }
    }

    /// Whether a round trip costs more than the server saves on a prepared statement.
    pub fn is_distant(&self) -> bool {
        self.quickest > Duration::from_millis(3)
    }

    /// Work that found nothing to send was no round trip.
    fn count_trip(&mut self, time: Duration) {
        self.round_trips += u32::from(time > self.quickest / 2);
    }
}

fn reader_timeouts(more_seconds: usize) -> String {
    let seconds = READER_TIMEOUT_SECONDS + more_seconds;
    format!("SET wait_timeout = {seconds}, net_write_timeout = {seconds}, net_read_timeout = {seconds}")
}
