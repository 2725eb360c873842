//! How the parts of a run, and whoever started it, tell each other what is going on.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::store::{EventKind, Pace, Progress, Wanted};

/// The caller's hold on a run.
#[derive(Debug, Clone, Default)]
pub struct Control {
    /// Cancel it to end the run after the batches under way.
    pub stop: CancellationToken,
    pub status: watch::Sender<Status>,
    /// Set where only so many runs may work at once.
    pub turn: Option<Arc<Turn>>,
}

/// A run's place among those that may work at once. It gives the place up while it is paused or its window is closed.
#[derive(Debug)]
pub struct Turn {
    places: Arc<Semaphore>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Turn {
    /// Why a run waits that finds no place.
    pub const BUSY: &str = "the executor is at work on as many other runs as it takes at once";

    /// `None` if no place is free.
    pub fn try_new(places: &Arc<Semaphore>) -> Option<Self> {
        let held = Mutex::new(Some(places.clone().try_acquire_owned().ok()?));
        Some(Self { places: places.clone(), held })
    }

    /// Says whether the run has a place now.
    pub(super) fn set_wanted(&self, is_wanted: bool) -> bool {
        let Ok(mut held) = self.held.lock() else { return false };
        *held = held.take().or_else(|| self.places.clone().try_acquire_owned().ok()).filter(|_| is_wanted);
        held.is_some()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub progress: Progress,
    /// Why no batch is starting, or why the run is slowed down.
    pub waiting: Option<String>,
}

/// What the workers and the keeper of the locks share.
pub(super) struct Signals<'a> {
    pub control: &'a Control,
    /// Ends the run after the batches under way: the caller asked, someone asked through the ledger, or a part failed.
    pub halt: CancellationToken,
    pub wanted: Cell<Wanted>,
    pub pace: Cell<Pace>,
    pub batches_under_way: Cell<usize>,
    /// Why the run no longer has a lock that it needs.
    pub lost: RefCell<Option<String>>,
    /// For the keeper to write to the ledger.
    pub events: RefCell<Vec<(EventKind, String)>>,
}

impl<'a> Signals<'a> {
    pub fn new(control: &'a Control) -> Self {
        Self {
            control,
            halt: control.stop.child_token(),
            wanted: Cell::default(),
            pace: Cell::default(),
            batches_under_way: Cell::default(),
            lost: RefCell::default(),
            events: RefCell::default(),
        }
    }

    pub fn note(&self, kind: EventKind, message: String) {
        match kind {
            EventKind::Retried | EventKind::Interrupted | EventKind::Waiting => tracing::warn!("{message}"),
            _ => tracing::info!("{message}"),
        }
        self.events.borrow_mut().push((kind, message));
    }

    pub fn set_waiting(&self, reason: Option<String>) {
        self.control.status.send_if_modified(|status| {
            let changed = status.waiting != reason;
            status.waiting = reason;
            changed
        });
    }

    pub fn waiting(&self) -> Option<String> {
        self.control.status.borrow().waiting.clone()
    }

    /// Sleeps, unless the run is halted first.
    pub async fn rest(&self, time: Duration) {
        self.halt.run_until_cancelled(tokio::time::sleep(time)).await;
    }
}
