//! A worker moves one chunk of roots at a time. When a batch fails, the worker retries it, halves it or skips roots.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::chunk::{Chunk, CountGuard};
use super::control::{Interruption, Signals};
use super::dispatch::Dispatcher;
use super::progress::ProgressTracker;
use super::retry::Retry;
use crate::engine::batch::{Batch, BatchOutcome, BatchRunner};
use crate::engine::connections::{Connections, Route};
use crate::engine::discover::{PendingRoots, Splitter};
use crate::error::{BatchError, ServerName, SkippedRoot};
use crate::locks::LockNames;
use crate::session::MAX_IDLE;
use crate::store::SkippedRow;
use crate::throttle::Sample;

const LOCK_WAIT_TIMEOUT: u16 = 1205;
/// How many times a single root that the application keeps locked is tried before it is skipped.
const BUSY_ATTEMPTS: u32 = 3;
/// The same limit for a skipped root that is tried again at the end of the pass.
const FINAL_BUSY_ATTEMPTS: u32 = 7;
/// How many times a batch with a conflict waits for other failed batches to be recovered. One of them may own the
/// conflicting row.
const CONFLICT_ATTEMPTS: u32 = 8;

/// The workers of a run.
pub struct Workers<'a> {
    runner: BatchRunner<'a>,
    route: &'a Route,
    names: &'a LockNames,
    signals: &'a Signals<'a>,
    progress: &'a ProgressTracker<'a>,
    /// How many batches have had a failed attempt, and are not finished yet.
    failed_batches: Cell<usize>,
}

struct Worker<'a> {
    workers: &'a Workers<'a>,
    number: usize,
    connections: Option<Connections>,
    /// Tracks the batches and skipped roots of the current chunk.
    splitter: Splitter,
}

impl<'a> Workers<'a> {
    pub fn new(
        runner: BatchRunner<'a>,
        route: &'a Route,
        names: &'a LockNames,
        signals: &'a Signals<'a>,
        progress: &'a ProgressTracker<'a>,
    ) -> Self {
        Self { runner, route, names, signals, progress, failed_batches: Cell::default() }
    }

    /// Runs `count` workers until the dispatcher has no more chunks.
    pub async fn run(&self, count: usize, dispatcher: &Dispatcher<'_>) -> Result<(), Interruption> {
        let work = async |number| {
            let mut worker = self.worker(number);
            let outcome = worker.take_chunks(dispatcher).await;
            worker.disconnect().await;
            outcome.inspect_err(|_| self.signals.halt.cancel())
        };
        let interruptions = join_all((0..count).map(work)).await.into_iter().filter_map(Result::err);
        // A worker that fails stops the others, so its failure is the one to report.
        interruptions.max_by_key(|interruption| matches!(interruption, Interruption::Failed(_))).map_or(Ok(()), Err)
    }

    /// Finishes a batch that an earlier run left unfinished.
    pub async fn finish(&self, batch: Batch) -> Result<(), Interruption> {
        let mut worker = self.worker(0);
        let outcome = worker.move_chunk(&Chunk::default(), batch, drop).await;
        worker.disconnect().await;
        outcome
    }

    fn worker(&self, number: usize) -> Worker<'_> {
        Worker { workers: self, number, connections: None, splitter: Splitter::default() }
    }
}

impl Worker<'_> {
    async fn take_chunks(&mut self, dispatcher: &Dispatcher<'_>) -> Result<(), Interruption> {
        loop {
            let mut next = std::pin::pin!(dispatcher.next());
            let next = match tokio::time::timeout(MAX_IDLE, &mut next).await {
                Ok(next) => next,
                Err(_) => {
                    self.disconnect().await;
                    next.await
                }
            };
            let Some((chunk, roots, _active)) = next? else { return Ok(()) };
            self.move_chunk(&chunk, Batch::new(PendingRoots::new(roots)), |sample| dispatcher.record(sample)).await?;
        }
    }

    /// Moves the roots in as many batches as it takes. The last of them completes the chunk.
    async fn move_chunk(
        &mut self,
        chunk: &Chunk,
        mut batch: Batch,
        mut report: impl FnMut(Sample),
    ) -> Result<(), Interruption> {
        self.splitter = Splitter::default();
        loop {
            let mut outcome = self.move_batch(chunk, &mut batch).await?;
            if !outcome.remaining.is_empty() {
                self.splitter.pending.push(PendingRoots::new(std::mem::take(&mut outcome.remaining)));
            }
            self.complete(chunk, &batch, &outcome).await?;
            if let Some((limits, id)) = self.workers.runner.limits.zip(batch.id) {
                limits.usage.borrow_mut().complete(id, &outcome.tables);
            }
            report(Sample {
                roots: batch.roots.keys.len(),
                rows: outcome.tables.iter().map(|table| table.rows).sum(),
                bytes: outcome.tables.iter().map(|table| table.bytes).sum(),
                largest_row: outcome.largest_row,
                delete_statements: outcome.delete_statements,
                locked: Duration::from_millis(outcome.timings.locked),
                overhead: outcome.overhead,
                ended: Instant::now(),
            });
            batch = match self.splitter.pending.pop() {
                None => return Ok(()),
                Some(_) if self.workers.signals.halt.is_cancelled() => return Err(Interruption::Stopped),
                Some(roots) => Batch::new(roots),
            };
        }
    }

    async fn move_batch(&mut self, chunk: &Chunk, batch: &mut Batch) -> Result<BatchOutcome, Interruption> {
        let Workers { runner, signals, failed_batches, .. } = self.workers;
        let (mut retry, mut busy_attempts, mut counted_as_failed) = (Retry::default(), 0, None);
        loop {
            let error = match async { runner.attempt(self.connect().await?, batch).await }.await {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            // Closing the connections is the only reliable way to end their transactions, whatever state they are in.
            self.disconnect().await;
            if let BatchError::Conflict(_) = error {
                counted_as_failed = None;
                if failed_batches.get() == 0 || retry.count > CONFLICT_ATTEMPTS {
                    return Err(error.into());
                }
                retry.pause(&error, signals).await?;
                continue;
            }
            counted_as_failed.get_or_insert_with(|| CountGuard::new(failed_batches, None));
            let Err(error) = self.splitter.shrink(&mut batch.roots, error) else { continue };
            if !is_contention(&error) || batch.roots.keys.is_empty() {
                retry.wait_or_give_up(error, signals).await?;
                continue;
            }
            runner.finder.resolved.tables.values().for_each(|job_table| job_table.from.access.avoid_scans());
            busy_attempts += 1;
            let max_attempts = if chunk.is_retry_of_skipped() { FINAL_BUSY_ATTEMPTS } else { BUSY_ATTEMPTS };
            if busy_attempts >= max_attempts
                || (batch.roots.keys.len() > 1 && (busy_attempts > 1 || batch.roots.was_halved))
            {
                let reason = format!(
                    "other transactions kept locking or changing it or its related rows ({error}). Try again later. If \
                     this keeps happening, look for a long transaction in the application"
                );
                self.splitter.halve_or_skip(&mut batch.roots, reason, true);
                (busy_attempts, retry) = (0, Retry::default());
            }
            retry.pause(&error, signals).await?;
        }
    }

    /// Records the batch as completed. The roots that were skipped are recorded with the chunk's last batch.
    async fn complete(&mut self, chunk: &Chunk, batch: &Batch, outcome: &BatchOutcome) -> Result<(), Interruption> {
        let (Workers { runner, signals, progress, .. }, mut retry) = (self.workers, Retry::default());
        let as_row = |SkippedRoot { key, reason, transient }| SkippedRow {
            root_key: runner.finder.resolved.root().layout.key_text(&key),
            reason,
            transient,
        };
        let is_last = self.splitter.pending.is_empty();
        let skipped: Option<Vec<_>> = is_last.then(|| self.splitter.skipped.drain(..).map(as_row).collect());
        let finished = skipped.as_deref().map(|skipped| (chunk, skipped));
        loop {
            let record = async {
                progress.complete(self.connect().await?.to.tracking(), runner.ledger, batch.id, outcome, finished).await
            };
            let Err(error) = record.await else { return Ok(()) };
            self.disconnect().await;
            retry.wait_or_give_up(error, signals).await?;
        }
    }

    async fn connect(&mut self) -> Result<&mut Connections, BatchError> {
        if self.connections.as_ref().is_some_and(|connections| !connections.is_reusable()) {
            self.disconnect().await;
        }
        match &mut self.connections {
            Some(connections) => Ok(connections),
            none => Ok(none.insert(self.workers.route.connect(self.workers.names, self.number).await?)),
        }
    }

    async fn disconnect(&mut self) {
        if let Some(connections) = self.connections.take() {
            connections.close().await;
        }
    }
}

/// Whether the batch failed because the application locked or changed its rows. A deadlock does not count, because it
/// may be with another worker, and is simply retried.
fn is_contention(error: &BatchError) -> bool {
    match error {
        BatchError::Database { server, error, .. } => {
            *server == ServerName::Source && error.number == Some(LOCK_WAIT_TIMEOUT)
        }
        other => matches!(other, BatchError::Busy(_)),
    }
}
