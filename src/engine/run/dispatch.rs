//! Hands chunks of roots to the workers, one worker at a time, unless the run is throttled, paused or stopped.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};

use super::chunk::{Chunk, CountGuard};
use super::control::{Interruption, Signals};
use super::progress::ProgressTracker;
use super::retry::Retry;
use super::spare_session::SpareSession;
use super::start_gate::{POLL_INTERVAL, StartGate};
use crate::config::Processing;
use crate::engine::discover::{Feed, Page, RETRY_BATCH_ROOTS, RootSource};
use crate::row::Tuples;
use crate::store::Pace;
use crate::throttle::Sample;

/// The upper limit for `batch_size`. The ledger and the size limits of a batch are designed for no more roots.
const MAX_BATCH_ROOTS: usize = 50_000;
/// A batch that is made smaller to keep the workers busy is at least the full size divided by this.
const MIN_BATCH_DIVISOR: usize = 3;

pub struct DispatchOptions<'a> {
    pub processing: &'a Processing,
    /// Whether batches must run in sequence, because the rows of each depend on what the previous one moved.
    pub one_at_a_time: bool,
    pub keeps_checkpoint: bool,
    /// Whether the job's checkpoint is still that of an earlier pass, and must be cleared before the first batch.
    pub has_old_checkpoint: bool,
}

/// How far the scan has come.
#[derive(Clone)]
pub struct Scanned {
    pub last_key: Option<Vec<u8>>,
    pub roots: u64,
}

pub struct Dispatcher<'a> {
    signals: &'a Signals<'a>,
    spare: &'a SpareSession<'a>,
    progress: &'a ProgressTracker<'a>,
    options: DispatchOptions<'a>,
    state: Mutex<State<'a>>,
    /// The workers' measurements are queued here, because the throttle may be busy querying a server.
    samples: RefCell<Vec<Sample>>,
    batch_ended: Notify,
    pub scanned: RefCell<Scanned>,
}

struct State<'a> {
    feed: Feed<'a>,
    gate: &'a mut StartGate,
    page: Page,
    taken: usize,
    chunks: u64,
    pace: Pace,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        feed: Feed<'a>,
        gate: &'a mut StartGate,
        spare: &'a SpareSession<'a>,
        progress: &'a ProgressTracker<'a>,
        mut options: DispatchOptions<'a>,
    ) -> Self {
        let last_key = if let RootSource::Scan(scanner) = &feed.source { scanner.cursor.clone() } else { None };
        options.one_at_a_time |= matches!(feed.source, RootSource::Skipped { .. });
        options.keeps_checkpoint &= matches!(feed.source, RootSource::Scan(_) | RootSource::Listed(_));
        let state = Mutex::new(State { feed, gate, page: Page::default(), taken: 0, chunks: 0, pace: Pace::default() });
        let (samples, batch_ended, scanned) =
            (RefCell::default(), Notify::new(), RefCell::new(Scanned { last_key, roots: 0 }));
        Self { signals: spare.signals, spare, progress, options, state, samples, batch_ended, scanned }
    }

    pub fn record(&self, sample: Sample) {
        self.samples.borrow_mut().push(sample);
    }

    /// Returns the next chunk with its roots, or `None` when there are no more. The chunk counts as active until the
    /// guard is dropped.
    pub async fn next(&self) -> Result<Option<(Chunk, Tuples, CountGuard<'_>)>, Interruption> {
        let signals = self.signals;
        let mut state = self.state.lock().await;
        let mut retry = Retry::default();
        loop {
            if state.feed.done && state.remaining() == 0 {
                state.feed.close().await;
                return Ok(None);
            } else if signals.halt.is_cancelled() {
                state.feed.close().await;
                return Err(Interruption::Stopped);
            }
            self.samples.take().into_iter().for_each(|sample| state.gate.throttle.record(sample));
            state.apply_pace(signals.pace.get(), self.options.processing);
            let workers = if self.options.one_at_a_time { 1 } else { state.gate.throttle.workers() };
            if signals.active_batches.get() >= workers {
                tokio::time::timeout(POLL_INTERVAL, self.batch_ended.notified()).await.ok();
            } else if let Some(time) = state.gate.must_wait(signals).await {
                if state.gate.is_long_wait {
                    state.feed.close().await;
                }
                signals.sleep(time).await;
            } else if state.needs_page(signals.active_batches.get()) {
                match signals.halt.run_until_cancelled(state.feed.page()).await {
                    Some(Ok(page)) => self.add_page(&mut state, page),
                    Some(Err(error)) => retry.wait_or_give_up(error, signals).await?,
                    None => {}
                }
            } else {
                if state.chunks == 0 && self.options.has_old_checkpoint && self.options.keeps_checkpoint {
                    self.spare
                        .with_ledger(async |ledger, connection| ledger.clear_checkpoint(connection).await)
                        .await?;
                }
                let (chunk, roots) = state.take(self.spare.ledger.max_root_key_bytes(), self.options.keeps_checkpoint);
                let count = CountGuard::new(&signals.active_batches, Some(&self.batch_ended));
                return Ok(Some((chunk, roots, count)));
            }
        }
    }

    fn add_page(&self, state: &mut State, page: Page) {
        let mut scanned = self.scanned.borrow_mut();
        if !matches!(state.feed.source, RootSource::Skipped { .. }) {
            scanned.last_key = page.keys.last().map(<[u8]>::to_vec).or(scanned.last_key.take());
            scanned.roots += page.keys.len() as u64;
            if state.feed.done {
                self.progress.set_total(scanned.roots);
            }
        }
        let (old, taken) = (std::mem::take(&mut state.page), std::mem::take(&mut state.taken));
        state.page.keys = old.keys.range(taken..old.keys.len()).chain(page.keys.iter()).collect();
        state.page.entries = old.entries.into_iter().skip(taken).chain(page.entries).collect();
    }
}

impl State<'_> {
    fn remaining(&self) -> usize {
        self.page.keys.len() - self.taken
    }

    fn batch_size(&self) -> usize {
        let throttle = &self.gate.throttle;
        let full = throttle.batch_size().clamp(1, MAX_BATCH_ROOTS);
        match self.feed.source {
            RootSource::Skipped { .. } => RETRY_BATCH_ROOTS,
            // The last roots are divided among the workers, so that they all finish at about the same time.
            _ if self.feed.done && throttle.is_batch_size_automatic() => {
                (self.remaining() / throttle.workers()).clamp(full.div_ceil(MIN_BATCH_DIVISOR), full)
            }
            _ => full,
        }
    }

    /// Whether to fetch more roots before starting a batch. If no batch is active, a smaller batch may start, because
    /// finding more roots can be slow for a filter with few matches.
    fn needs_page(&self, active_batches: usize) -> bool {
        let scans = matches!(self.feed.source, RootSource::Scan(_));
        let may_be_short = scans && active_batches == 0 && self.gate.throttle.is_batch_size_automatic();
        !self.feed.done
            && self.remaining() < self.batch_size().div_ceil(if may_be_short { MIN_BATCH_DIVISOR } else { 1 })
    }

    /// Applies the speed limits that a user has set for this run, on top of the job's own settings.
    fn apply_pace(&mut self, pace: Pace, job_settings: &Processing) {
        if std::mem::replace(&mut self.pace, pace) != pace {
            self.gate.throttle.processing = Processing {
                batch_size: pace.batch_size.or(job_settings.batch_size),
                sleep: pace
                    .sleep_seconds
                    .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                    .or(job_settings.sleep),
                max_rows_per_second: pace.max_rows_per_second.or(job_settings.max_rows_per_second),
                workers: pace.workers.or(job_settings.workers),
                ..job_settings.clone()
            };
        }
    }

    /// Takes the next chunk from the page. `max_key_bytes` is the total size of keys that the ledger can record for a
    /// batch.
    fn take(&mut self, max_key_bytes: usize, keeps_checkpoint: bool) -> (Chunk, Tuples) {
        let mut bytes = 0;
        let fitting =
            self.page.keys.range(self.taken..self.page.keys.len()).take(self.batch_size()).take_while(|key| {
                bytes += key.len();
                bytes < max_key_bytes
            });
        let range = self.taken..self.taken + fitting.count().max(1);
        let roots: Tuples = self.page.keys.range(range.clone()).collect();
        let mut chunk = Chunk { new_root_count: roots.len() as u64, ..Chunk::default() };
        match self.feed.source {
            _ if keeps_checkpoint => {
                chunk.checkpoint = roots.last().map(|key| (self.chunks, self.feed.root.key_text(key)));
            }
            RootSource::Skipped { .. } => {
                (chunk.new_root_count, chunk.retried_entries) = (0, self.page.entries[range.clone()].to_vec())
            }
            _ => {}
        }
        (self.taken, self.chunks) = (range.end, self.chunks + 1);
        (chunk, roots)
    }
}
