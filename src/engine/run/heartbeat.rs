//! Holds the run's two locks, writes its heartbeat, and polls for pause and stop requests and for changed speed limits.

use std::time::{Duration, Instant};

use sqlx::Connection as _;

use super::control::Signals;
use crate::config::{Config, Job};
use crate::error::Failure;
use crate::locks::{self, Lock, LockNames};
use crate::mysql::{self, Connection, with_timeout};
use crate::store::runs::RunEnd;
use crate::store::{Delay, EventKind, Progress, RequestedState, Run, RunState, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct RunLocks<'a> {
    pub names: LockNames,
    job: HeldLock<'a>,
    root_table: HeldLock<'a>,
}

struct HeldLock<'a> {
    config: &'a Config,
    lock: Lock,
    /// This is `None` if the connection was lost, so that the lock has to be acquired again.
    connection: Option<Connection>,
}

/// What the last heartbeat wrote, and when.
struct LastHeartbeat {
    at: Instant,
    state: RunState,
    delay: Option<Delay>,
}

impl<'a> RunLocks<'a> {
    pub async fn acquire(store: &Store, config: &'a Config, job: &Job) -> Result<Self, Failure> {
        let names = LockNames::new(config, job, &format!("{:032x}", rand::random::<u128>()));
        let [job_lock, root_table] =
            [Lock::Job, Lock::RootTable].map(|lock| HeldLock { config, lock, connection: None });
        let mut held = Self { names, job: job_lock, root_table };
        held.job.connection = held.names.acquire(config, Lock::Job).await?.ok();
        if held.job.connection.is_some() {
            held.root_table.connection = held.names.acquire(config, Lock::RootTable).await?.ok();
        }
        if held.root_table.connection.is_none() {
            held.release().await;
            return Err(Failure::Locked(locks::holder(store, config, job).await?.map(Box::new)));
        }
        Ok(held)
    }

    /// The connection that holds the job's lock, for the run's first writes.
    pub fn connection(&mut self) -> &mut Connection {
        self.job.connection.as_mut().expect("only the heartbeat drops the connection, and it has not started")
    }

    /// Keeps the locks and writes the heartbeat until `work` ends.
    pub(super) async fn hold_during<T>(
        &mut self,
        run: &Run,
        signals: &Signals<'_>,
        work: impl Future<Output = T>,
    ) -> T {
        let (Self { names, job, root_table }, finished) = (self, tokio_util::sync::CancellationToken::new());
        let job = async {
            let mut last = LastHeartbeat { at: Instant::now(), state: RunState::Running, delay: None };
            while finished.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await.is_some() {
                let poll = async |connection: &mut _| poll_and_report(connection, run, signals, &mut last).await;
                job.with_connection(names, signals, poll).await;
            }
        };
        let root = async {
            while finished.run_until_cancelled(tokio::time::sleep(HEARTBEAT_INTERVAL)).await.is_some() {
                let ping = async |connection: &mut Connection| Ok(connection.ping().await?);
                root_table.with_connection(names, signals, ping).await;
            }
        };
        let work = async {
            let _finished = finished.drop_guard_ref();
            work.await
        };
        tokio::join!(work, job, root).0
    }

    /// Records how the run ended, and releases the locks. If the tracking tables cannot be reached, the next run treats
    /// this one as interrupted, and no data is lost.
    pub(super) async fn end(mut self, run: &Run, signals: &Signals<'_>, ending: &RunEnd, progress: &Progress) {
        for _ in 0..2 {
            let record = async |connection: &mut _| {
                flush_events(connection, run, signals).await?;
                run.end(connection, ending, Some(progress)).await
            };
            if self.job.with_connection(&self.names, signals, record).await {
                break;
            }
        }
        self.release().await;
    }

    pub async fn release(self) {
        for mut connection in [self.root_table.connection, self.job.connection].into_iter().flatten() {
            // The locks are released explicitly, because the server takes a moment to release those of a closed
            // connection, and the next run may be waiting.
            let release = async {
                mysql::execute(&mut connection, "DO RELEASE_ALL_LOCKS()").await?;
                Ok(connection.close().await?)
            };
            with_timeout(HEARTBEAT_INTERVAL, release).await.ok();
        }
    }
}

impl HeldLock<'_> {
    /// Runs `work` on the lock's connection. If that connection was lost, it reconnects and acquires the lock first.
    /// Returns whether all of this succeeded.
    async fn with_connection(
        &mut self,
        names: &LockNames,
        signals: &Signals<'_>,
        work: impl AsyncFnOnce(&mut Connection) -> mysql::Result<()>,
    ) -> bool {
        if signals.lost_lock.borrow().is_some() && self.connection.is_none() {
            return false;
        }
        let attempt = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => match names.acquire(self.config, self.lock).await? {
                    Ok(connection) => connection,
                    Err(_) => return Ok(mark_lock_lost(signals, "another run has taken its lock")),
                },
            };
            work(&mut connection).await?;
            self.connection = Some(connection);
            Ok(true)
        };
        with_timeout(STATEMENT_TIMEOUT, attempt)
            .await
            .inspect_err(|error| tracing::debug!("a connection that holds one of the run's locks failed: {error}"))
            .unwrap_or(false)
    }
}

async fn poll_and_report(
    connection: &mut Connection,
    run: &Run,
    signals: &Signals<'_>,
    last: &mut LastHeartbeat,
) -> mysql::Result<()> {
    let Some((requested_state, pace)) = run.requests(connection).await? else {
        let reason = match run.is_recorded(connection).await? {
            true => "its lock was cleared, or another run has taken over",
            false => "its record is missing from the tracking tables, which may have been reloaded from an older dump",
        };
        mark_lock_lost(signals, reason);
        // Returning an error drops the connection, which releases the lock that this run is not entitled to any more.
        return Err(mysql::Error::unexpected("the run has been ended"));
    };
    signals.pace.set(pace);
    signals.requested_state.set(requested_state);
    if requested_state == RequestedState::Stop {
        signals.halt.cancel();
    }
    let paused = requested_state == RequestedState::Pause && signals.active_batches.get() == 0;
    let (state, delay) = if paused { (RunState::Paused, None) } else { (RunState::Running, signals.delay()) };
    if state != last.state && !signals.halt.is_cancelled() {
        let (kind, message) =
            if paused { (EventKind::Paused, "Paused") } else { (EventKind::Continued, "Resumed after a pause") };
        signals.add_event(kind, message.to_owned());
    }
    if last.at.elapsed() >= HEARTBEAT_INTERVAL || (state, &delay) != (last.state, &last.delay) {
        run.heartbeat(connection, state, delay.as_ref()).await?;
        *last = LastHeartbeat { at: Instant::now(), state, delay };
    }
    flush_events(connection, run, signals).await
}

async fn flush_events(connection: &mut Connection, run: &Run, signals: &Signals<'_>) -> mysql::Result<()> {
    loop {
        let Some((kind, message)) = signals.events.borrow().first().cloned() else { return Ok(()) };
        run.add_event(connection, kind, &message).await?;
        signals.events.borrow_mut().remove(0);
    }
}

/// Records why the lock was lost, and halts the run. It always returns `false`, for the caller to pass on.
fn mark_lock_lost(signals: &Signals, reason: &str) -> bool {
    signals.lost_lock.borrow_mut().get_or_insert_with(|| reason.to_owned());
    signals.halt.cancel();
    false
}
