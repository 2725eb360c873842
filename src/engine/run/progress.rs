//! Tracks a run's counts and its checkpoint, and writes both to the ledger with each completed batch.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::chunk::Chunk;
use super::control::Control;
use crate::config::{Mode, VerificationLevel};
use crate::engine::batch::BatchOutcome;
use crate::error::BatchError;
use crate::session::Session;
use crate::store::ledger::{BatchEnd, Completion};
use crate::store::{BatchId, BatchState, Ledger, Progress, SkippedRow, TableProgress};
use crate::tables::{JobTable, ResolvedJob};

/// The rate is calculated from the batches that ended within this time, and always from at least the last two.
const RATE_WINDOW: Duration = Duration::from_secs(10);

pub struct ProgressTracker<'a> {
    control: &'a Control,
    mode: Mode,
    verification: VerificationLevel,
    started: Instant,
    /// This is locked while a completion is written, so that checkpoints reach the ledger in order.
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    /// The last key of each chunk that has finished while an earlier chunk has not, by chunk number.
    finished_early: BTreeMap<u64, String>,
    /// The number of the earliest chunk that has not finished.
    next_chunk: u64,
    checkpoint: Option<String>,
    /// For each recent batch, the time at which it ended and the total rows and roots done by then.
    recent: VecDeque<(Instant, u64, u64)>,
}

impl<'a> ProgressTracker<'a> {
    pub fn new(control: &'a Control, resolved: &ResolvedJob, verification: VerificationLevel) -> Self {
        let table = |(_, job_table): (_, &JobTable)| TableProgress {
            table: job_table.name().to_owned(),
            ..TableProgress::default()
        };
        control.status.send_modify(|status| status.progress.tables = resolved.moving().map(table).collect());
        let started = Instant::now();
        let state = State { recent: [(started, 0, 0)].into(), ..State::default() };
        Self { control, mode: resolved.mode, verification, started, state: Mutex::new(state) }
    }

    pub fn progress(&self) -> Progress {
        Progress {
            elapsed_ms: self.started.elapsed().as_millis() as u64,
            ..self.control.status.borrow().progress.clone()
        }
    }

    /// The checkpoint that this run has reached.
    pub async fn checkpoint(&self) -> Option<String> {
        self.state.lock().await.checkpoint.clone()
    }

    pub fn set_total(&self, roots: u64) {
        self.control.status.send_modify(|status| status.progress.roots_total = Some(roots));
    }

    pub fn set_skipped(&self, roots: u64) {
        self.control.status.send_modify(|status| status.progress.roots_held = roots);
    }

    /// Records a batch as completed. `finished` is given with the last batch of a chunk, and includes the chunk's
    /// skipped roots. The counts in memory change only if the write to the ledger succeeds.
    pub async fn complete(
        &self,
        session: &mut Session,
        ledger: &Ledger,
        batch: Option<BatchId>,
        outcome: &BatchOutcome,
        finished: Option<(&Chunk, &[SkippedRow])>,
    ) -> Result<(), BatchError> {
        let mut guard = self.state.lock().await;
        let (mut state, mut progress) = (guard.clone(), self.progress());
        if !outcome.by_earlier_run {
            self.count(&mut progress, outcome);
        }
        if let Some((chunk, skipped)) = finished {
            progress.roots_done += chunk.new_root_count;
            progress.roots_held =
                (progress.roots_held + skipped.len() as u64).saturating_sub(chunk.retried_entries.len() as u64);
            state.advance(chunk);
        }
        state.update_rate(&mut progress);
        let end = if outcome.tables.is_empty() { BatchState::Dropped } else { BatchState::Completed };
        let completion = Completion {
            batch: batch.map(|id| BatchEnd { id, state: end, timings: outcome.timings }),
            checkpoint: state.checkpoint.as_deref().filter(|_| state.checkpoint != guard.checkpoint),
            progress: &progress,
            skipped: finished.map_or(&[], |(_, skipped)| skipped),
            released: finished.map_or(&[], |(chunk, _)| &chunk.retried_entries),
        };
        session.call(async |connection| ledger.complete(connection, completion).await).await?;
        tracing::debug!(
            batch = batch.map(|id| id.0),
            roots = outcome.roots,
            locked_ms = outcome.timings.locked,
            "batch completed"
        );
        *guard = state;
        // The total may have been counted meanwhile.
        self.control
            .status
            .send_modify(|status| status.progress = Progress { roots_total: status.progress.roots_total, ..progress });
        Ok(())
    }

    fn count(&self, progress: &mut Progress, outcome: &BatchOutcome) {
        progress.batches += u64::from(!outcome.tables.is_empty());
        progress.roots_moved += outcome.roots as u64;
        outcome.notes.iter().for_each(|note| note.clone().add_to(&mut progress.notes));
        for part in &outcome.tables {
            (progress.rows, progress.bytes) = (progress.rows + part.rows, progress.bytes + part.bytes);
            let Some(table) = progress.tables.iter_mut().find(|table| table.table == part.table) else { continue };
            if self.mode.copies() {
                (table.copied, table.found) = (table.copied + part.rows - part.found, table.found + part.found);
                table.verified += if self.verification == VerificationLevel::None { part.found } else { part.rows };
            }
            table.deleted += if self.mode.deletes() { part.rows } else { 0 };
        }
    }
}

impl State {
    /// Moves the checkpoint to the end of the last chunk before which every chunk has finished.
    fn advance(&mut self, chunk: &Chunk) {
        self.finished_early.extend(chunk.checkpoint.clone());
        while let Some(key) = self.finished_early.remove(&self.next_chunk) {
            (self.checkpoint, self.next_chunk) = (Some(key), self.next_chunk + 1);
        }
    }

    fn update_rate(&mut self, progress: &mut Progress) {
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
