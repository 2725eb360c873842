//! Holds a run's two locks, beats its heart, and brings it what people ask of it.

use std::time::{Duration, Instant};

use sqlx::Connection as _;

use super::Failure;
use super::control::Signals;
use crate::config::{Config, Job};
use crate::mysql::{self, Connection, within};
use crate::store::locks::{self, Lock, Names};
use crate::store::{Ending, EventKind, Progress, Run, RunState, Store, Wanted};

const TICK: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Keeper<'a> {
    config: &'a Config,
    names: &'a Names,
    /// Each is `None` while its lock is to be taken again.
    job_lock: Option<Connection>,
    root_lock: Option<Connection>,
}

impl<'a> Keeper<'a> {
    pub async fn acquire(store: &Store, config: &'a Config, job: &Job, names: &'a Names) -> Result<Self, Failure> {
        let mut keeper = Self { config, names, job_lock: None, root_lock: None };
        keeper.job_lock = names.acquire(config, Lock::Job).await?.ok();
        if keeper.job_lock.is_some() {
            keeper.root_lock = names.acquire(config, Lock::RootTable).await?.ok();
        }
        if keeper.root_lock.is_none() {
            keeper.release().await;
            return Err(Failure::Locked(locks::holder(store, config, job).await?.map(Box::new)));
        }
        Ok(keeper)
    }

    /// The connection that holds the job's lock, for the run's first writes.
    pub fn connection(&mut self) -> &mut Connection {
        self.job_lock.as_mut().expect("the lock is lost only while it is being kept")
    }

    /// Keeps the locks until `work` ends.
    pub async fn keep<T>(&mut self, run: &Run, signals: &Signals<'_>, work: impl Future<Output = T>) -> T {
        let (Self { config, names, job_lock, root_lock }, over) = (self, tokio_util::sync::CancellationToken::new());
        let job = async {
            let mut last = (Instant::now(), RunState::Running, None);
            while over.run_until_cancelled(tokio::time::sleep(TICK)).await.is_some() {
                let beat = async |connection: &mut _| beat(connection, run, signals, &mut last).await;
                tend(job_lock, (config, names, Lock::Job), signals, beat).await;
            }
        };
        let root = async {
            while over.run_until_cancelled(tokio::time::sleep(HEARTBEAT)).await.is_some() {
                let ping = async |connection: &mut Connection| Ok(connection.ping().await?);
                tend(root_lock, (config, names, Lock::RootTable), signals, ping).await;
            }
        };
        let work = async {
            let _over = over.drop_guard_ref();
            work.await
        };
        tokio::join!(work, job, root).0
    }

    /// Records the end, if the ledger can be reached. If not, the next run finds this one cut short, and loses nothing.
    pub async fn end(mut self, run: &Run, signals: &Signals<'_>, ending: &Ending, progress: &Progress) {
        for _ in 0..2 {
            let record = async |connection: &mut _| {
                flush_events(connection, run, signals).await?;
                run.end(connection, ending, Some(progress)).await
            };
            if tend(&mut self.job_lock, (self.config, self.names, Lock::Job), signals, record).await {
                break;
            }
        }
        self.release().await;
    }

    pub async fn release(self) {
        for mut connection in [self.root_lock, self.job_lock].into_iter().flatten() {
            // The server frees a closed connection's locks only a moment later, and the next run may be waiting.
            let release = async {
                mysql::execute(&mut connection, "DO RELEASE_ALL_LOCKS()").await?;
                Ok(connection.close().await?)
            };
            within(HEARTBEAT, release).await.ok();
        }
    }
}

/// Uses a lock's connection, after taking the lock again if it went with the last one. Says whether that went well.
async fn tend(
    held: &mut Option<Connection>,
    (config, names, lock): (&Config, &Names, Lock),
    signals: &Signals<'_>,
    work: impl AsyncFnOnce(&mut Connection) -> mysql::Result<()>,
) -> bool {
    if signals.lost.borrow().is_some() && held.is_none() {
        return false;
    }
    let attempt = async {
        let mut connection = match held.take() {
            Some(connection) => connection,
            None => match names.acquire(config, lock).await? {
                Ok(connection) => connection,
                Err(_) => return Ok(lose(signals, "another run has taken its lock")),
            },
        };
        work(&mut connection).await?;
        *held = Some(connection);
        Ok(true)
    };
    within(PATIENCE, attempt)
        .await
        .inspect_err(|error| tracing::debug!("a lock's connection failed: {error}"))
        .unwrap_or(false)
}

async fn beat(
    connection: &mut Connection,
    run: &Run,
    signals: &Signals<'_>,
    last: &mut (Instant, RunState, Option<String>),
) -> mysql::Result<()> {
    let Some((wanted, pace)) = run.orders(connection).await? else {
        let why = match run.is_recorded(connection).await? {
            true => "its lock was cleared, or another run has taken over",
            false => "the tracking tables no longer have it, as if they had been loaded from an older dump",
        };
        lose(signals, why);
        // The error drops the connection, and with it the lock that this run has no more right to.
        return Err(mysql::Error::unexpected("the run has been ended"));
    };
    signals.pace.set(pace);
    signals.wanted.set(wanted);
    if wanted == Wanted::Stop {
        signals.halt.cancel();
    }
    let paused = wanted == Wanted::Pause && signals.batches_under_way.get() == 0;
    let (state, reason) = if paused { (RunState::Paused, None) } else { (RunState::Running, signals.waiting()) };
    if state != last.1 && !signals.halt.is_cancelled() {
        let (kind, message) =
            if paused { (EventKind::Paused, "Paused") } else { (EventKind::Continued, "Going on after a pause") };
        signals.note(kind, message.to_owned());
    }
    if last.0.elapsed() >= HEARTBEAT || (state, &reason) != (last.1, &last.2) {
        run.heartbeat(connection, state, reason.as_deref()).await?;
        *last = (Instant::now(), state, reason);
    }
    flush_events(connection, run, signals).await
}

async fn flush_events(connection: &mut Connection, run: &Run, signals: &Signals<'_>) -> mysql::Result<()> {
    loop {
        let Some((kind, message)) = signals.events.borrow().first().cloned() else { return Ok(()) };
        run.note(connection, kind, &message).await?;
        signals.events.borrow_mut().remove(0);
    }
}

fn lose(signals: &Signals, why: &str) -> bool {
    signals.lost.borrow_mut().get_or_insert_with(|| why.to_owned());
    signals.halt.cancel();
    false
}
