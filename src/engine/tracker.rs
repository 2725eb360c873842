//! Keeps a run's counts and its position, and writes both with each completed batch.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::Setback;
use super::batch::Moved;
use super::control::Control;
use super::dispatch::Work;
use super::session::Session;
use super::shape::Shape;
use crate::config::{Check, Mode};
use crate::store::{BatchId, BatchState, Completion, Held, Ledger, Progress, TableProgress};

/// The rate is that of the batches that ended within this time, and at least of the last two.
const RATE_WINDOW: Duration = Duration::from_secs(10);

pub struct Tracker<'a> {
    control: &'a Control,
    mode: Mode,
    check: Check,
    started: Instant,
    /// Held while a completion is written, so that positions reach the ledger in order.
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    /// Works that are done, by their number, while an earlier one is not. Each has its last key.
    ahead: BTreeMap<u64, String>,
    /// The number of the earliest work that is not done.
    next: u64,
    position: Option<String>,
    /// When a batch ended, and the rows and roots done by then.
    recent: VecDeque<(Instant, u64, u64)>,
}

impl<'a> Tracker<'a> {
    pub fn new(control: &'a Control, shape: &Shape, check: Check) -> Self {
        let table = |(_, member): (_, &super::member::Member)| TableProgress {
            table: member.name().to_owned(),
            ..TableProgress::default()
        };
        control.status.send_modify(|status| status.progress.tables = shape.moving().map(table).collect());
        let started = Instant::now();
        let state = State { recent: [(started, 0, 0)].into(), ..State::default() };
        Self { control, mode: shape.mode, check, started, state: Mutex::new(state) }
    }

    pub fn progress(&self) -> Progress {
        Progress {
            elapsed_ms: self.started.elapsed().as_millis() as u64,
            ..self.control.status.borrow().progress.clone()
        }
    }

    /// The position that this run has reached.
    pub async fn position(&self) -> Option<String> {
        self.state.lock().await.position.clone()
    }

    pub fn set_total(&self, roots: u64) {
        self.control.status.send_modify(|status| status.progress.roots_total = Some(roots));
    }

    pub fn set_held(&self, roots: u64) {
        self.control.status.send_modify(|status| status.progress.roots_held = roots);
    }

    /// `finished` is given with the last batch of a work. Nothing is counted unless the ledger has taken it.
    pub async fn complete(
        &self,
        session: &mut Session,
        ledger: &Ledger,
        batch: Option<BatchId>,
        moved: &Moved,
        finished: Option<(&Work, &[Held])>,
    ) -> Result<(), Setback> {
        let mut guard = self.state.lock().await;
        let (mut state, mut progress) = (guard.clone(), self.progress());
        if !moved.earlier {
            self.count(&mut progress, moved);
        }
        if let Some((work, held)) = finished {
            progress.roots_done += work.new_roots;
            progress.roots_held = (progress.roots_held + held.len() as u64).saturating_sub(work.released.len() as u64);
            state.advance(work);
        }
        state.estimate(&mut progress);
        let end = if moved.tables.is_empty() { BatchState::Dropped } else { BatchState::Completed };
        let completion = Completion {
            batch: batch.map(|id| (id, end, moved.timings)),
            position: state.position.as_deref().filter(|_| state.position != guard.position),
            progress: &progress,
            held: finished.map_or(&[], |(_, held)| held),
            released: finished.map_or(&[], |(work, _)| &work.released),
        };
        session.call(async |connection| ledger.complete(connection, completion).await).await?;
        tracing::debug!(batch, roots = moved.roots, locked_ms = moved.timings.locked, "batch completed");
        *guard = state;
        // The total may have been counted meanwhile.
        self.control
            .status
            .send_modify(|status| status.progress = Progress { roots_total: status.progress.roots_total, ..progress });
        Ok(())
    }

    fn count(&self, progress: &mut Progress, moved: &Moved) {
        progress.batches += u64::from(!moved.tables.is_empty());
        progress.roots_moved += moved.roots as u64;
        moved.notes.iter().for_each(|note| note.clone().add_to(&mut progress.notes));
        for part in &moved.tables {
            (progress.rows, progress.bytes) = (progress.rows + part.rows, progress.bytes + part.bytes);
            let Some(table) = progress.tables.iter_mut().find(|table| table.table == part.table) else { continue };
            if self.mode.copies() {
                (table.copied, table.found) = (table.copied + part.rows - part.found, table.found + part.found);
                table.verified += if self.check == Check::None { part.found } else { part.rows };
            }
            table.deleted += if self.mode.deletes() { part.rows } else { 0 };
        }
    }
}

impl State {
    /// The position is the end of the longest run of works that are all done.
    fn advance(&mut self, work: &Work) {
        self.ahead.extend(work.place.clone());
        while let Some(key) = self.ahead.remove(&self.next) {
            (self.position, self.next) = (Some(key), self.next + 1);
        }
    }

    fn estimate(&mut self, progress: &mut Progress) {
        let now = Instant::now();
        self.recent.push_back((now, progress.rows, progress.roots_done));
        while self.recent.len() > 3 && now - self.recent[1].0 > RATE_WINDOW {
            self.recent.pop_front();
        }
        let (then, rows, roots) = self.recent[0];
        let seconds = (now - then).as_secs_f64().max(0.001);
        progress.rows_per_second = ((progress.rows - rows) as f64 / seconds * 10.0).round() / 10.0;
        let (left, done) =
            (progress.roots_total.map(|total| total.saturating_sub(progress.roots_done)), progress.roots_done - roots);
        progress.seconds_left =
            left.filter(|_| done > 0).map(|left| (left as f64 * seconds / done as f64).ceil() as u64);
    }
}
