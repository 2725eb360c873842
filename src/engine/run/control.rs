//! The state that is shared between the parts of a run, and with the caller that started it.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::error::{BatchError, Failure};
use crate::store::{Delay, EventKind, Pace, Progress, RequestedState, Run};

/// The caller's handle for stopping a run and watching its status.
#[derive(Debug, Clone, Default)]
pub struct Control {
    /// Cancel this to stop the run after the batches in progress.
    pub stop: CancellationToken,
    pub status: watch::Sender<Status>,
    /// This is set if the number of concurrent runs is limited.
    pub permit: Option<Arc<RunPermit>>,
}

/// A run's share of the limit on concurrent runs. The run releases it while it is paused or its time window is closed.
#[derive(Debug)]
pub struct RunPermit {
    permits: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl RunPermit {
    /// The reason that is shown while a run waits for a permit.
    pub const BUSY: &str = "the executor is already working on as many other runs as it can at one time";

    /// Returns `None` if no permit is free.
    pub fn try_new(permits: &Arc<Semaphore>) -> Option<Self> {
        let permit = Mutex::new(Some(permits.clone().try_acquire_owned().ok()?));
        Some(Self { permits: permits.clone(), permit })
    }

    /// Releases the permit, or tries to acquire one. Returns whether the run has a permit afterwards.
    pub(super) fn set_wanted(&self, is_wanted: bool) -> bool {
        let Ok(mut permit) = self.permit.lock() else { return false };
        *permit = permit.take().or_else(|| self.permits.clone().try_acquire_owned().ok()).filter(|_| is_wanted);
        permit.is_some()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub progress: Progress,
    /// Why no batch is starting, or why the run is slowed down.
    pub delay: Option<Delay>,
}

/// Why a run's work ended early.
#[derive(Debug)]
pub(super) enum Interruption {
    /// The run was asked to stop, or lost its lock.
    Stopped,
    Failed(Failure),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<BatchError> for Interruption {
    fn from(error: BatchError) -> Self {
        Self::Failed(error.into())
    }
}

/// The state that the workers share with the heartbeat.
pub(super) struct Signals<'a> {
    pub control: &'a Control,
    /// How long to wait for a server that cannot be reached. `None` means until the run is stopped.
    pub retry_limit: Option<Duration>,
    /// Ends the run after the batches in progress. It is cancelled if the caller or a user asks the run to stop, or if
    /// a part of the run fails.
    pub halt: CancellationToken,
    pub requested_state: Cell<RequestedState>,
    /// The speed limits that a user has set for this run, which override those of the job.
    pub pace: Cell<Pace>,
    pub active_batches: Cell<usize>,
    /// Why the run lost one of its locks, if it has.
    pub lost_lock: RefCell<Option<String>>,
    /// The events that the heartbeat has not yet written to the tracking tables.
    pub events: RefCell<Vec<(EventKind, String)>>,
}

impl<'a> Signals<'a> {
    pub fn new(control: &'a Control, run: &Run, retry_limit: Option<Duration>) -> Self {
        Self {
            control,
            retry_limit,
            halt: control.stop.child_token(),
            requested_state: Cell::new(run.wanted),
            pace: Cell::new(run.pace.0),
            active_batches: Cell::default(),
            lost_lock: RefCell::default(),
            events: RefCell::default(),
        }
    }

    /// Logs the message, and queues it as an event of the run.
    pub fn add_event(&self, kind: EventKind, message: String) {
        match kind {
            EventKind::Retried | EventKind::Interrupted | EventKind::Waiting => tracing::warn!("{message}"),
            _ => tracing::info!("{message}"),
        }
        self.events.borrow_mut().push((kind, message));
    }

    pub fn set_delay(&self, reason: Option<Delay>) {
        self.control.status.send_if_modified(|status| {
            let changed = status.delay != reason;
            status.delay = reason;
            changed
        });
    }

    pub fn delay(&self) -> Option<Delay> {
        self.control.status.borrow().delay.clone()
    }

    /// Sleeps, unless the run is halted first.
    pub async fn sleep(&self, time: Duration) {
        self.halt.run_until_cancelled(tokio::time::sleep(time)).await;
    }
}
