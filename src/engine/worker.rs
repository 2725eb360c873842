//! Sees one piece of work through, whatever happens to its batches: retries them, halves them, and holds roots back.

use std::time::{Duration, Instant};

use super::batch::{Attempt, Batch, Moved};
use super::dispatch::{Dispatcher, Work};
use super::pass::Pass;
use super::retry::Retry;
use super::route::Links;
use super::session::MOST_IDLE;
use super::{Halt, Hold, Setback};
use crate::mysql::ErrorClass;
use crate::store::Held;
use crate::throttle::Sample;

const LOCK_WAIT_TIMEOUT: u16 = 1205;
/// How often a lone root that the application keeps busy is tried before it is held back, and at its second look.
const BUSY_TRIES: u32 = 3;
const BUSY_TRIES_AT_THE_END: u32 = 7;
/// How often a conflict waits for other batches to be settled, which may own the row that is in the way.
const CONFLICT_TRIES: u32 = 8;

pub struct Worker<'a> {
    pass: &'a Pass<'a>,
    number: usize,
    links: Option<Links>,
    /// The rest of the present work, last first.
    pending: Vec<Batch>,
    held: Vec<Held>,
}

impl<'a> Worker<'a> {
    pub fn new(pass: &'a Pass<'a>, number: usize) -> Self {
        Self { pass, number, links: None, pending: Vec::new(), held: Vec::new() }
    }

    pub async fn run(mut self, dispatcher: &Dispatcher<'_>) -> Result<(), Halt> {
        let outcome = self.take_turns(dispatcher).await;
        self.disconnect().await;
        outcome.inspect_err(|_| self.pass.signals.halt.cancel())
    }

    async fn take_turns(&mut self, dispatcher: &Dispatcher<'_>) -> Result<(), Halt> {
        loop {
            let mut next = std::pin::pin!(dispatcher.next());
            let turn = match tokio::time::timeout(MOST_IDLE, &mut next).await {
                Ok(turn) => turn,
                Err(_) => {
                    self.disconnect().await;
                    next.await
                }
            };
            let Some((work, roots, _turn)) = turn? else { return Ok(()) };
            self.work(&work, Batch::new(roots), |sample| dispatcher.record(sample)).await?;
        }
    }

    /// Moves the roots in as many batches as it takes. The last of them completes the work.
    pub async fn work(&mut self, work: &Work, batch: Batch, mut report: impl FnMut(Sample)) -> Result<(), Halt> {
        (self.pending, self.held) = (vec![batch], Vec::new());
        while let Some(mut batch) = self.pending.pop() {
            let mut moved = self.move_batch(work, &mut batch).await?;
            if !moved.remaining.is_empty() {
                self.pending.push(Batch::new(std::mem::take(&mut moved.remaining)));
            }
            self.complete(work, &batch, &moved).await?;
            if let Some((allowance, id)) = self.pass.allowance.as_ref().zip(batch.id) {
                allowance.usage.borrow_mut().complete(id, &moved.tables);
            }
            report(Sample {
                roots: batch.roots.len(),
                rows: moved.tables.iter().map(|table| table.rows).sum(),
                bytes: moved.tables.iter().map(|table| table.bytes).sum(),
                largest_row: moved.largest_row,
                delete_statements: moved.delete_statements,
                locked: Duration::from_millis(moved.timings.locked),
                overhead: moved.overhead,
                ended: Instant::now(),
            });
            if self.pass.signals.halt.is_cancelled() && !self.pending.is_empty() {
                return Err(None);
            }
        }
        Ok(())
    }

    pub async fn disconnect(&mut self) {
        if let Some(links) = self.links.take() {
            links.close().await;
        }
    }

    async fn move_batch(&mut self, work: &Work, batch: &mut Batch) -> Result<Moved, Halt> {
        let Pass { signals, patience, unsettled, .. } = self.pass;
        let (mut retry, mut busy, mut troubled) = (Retry::default(), 0, None);
        loop {
            let attempt = async {
                let pass = self.pass;
                Attempt::new(pass, self.connect().await?, batch).run().await
            };
            let setback = match attempt.await {
                Ok(moved) => return Ok(moved),
                Err(setback) => setback,
            };
            // Closing is the one sure way to end the transactions, whatever state the connections are in.
            self.disconnect().await;
            if let Setback::Conflict(_) = setback {
                troubled = None;
                if unsettled.get() == 0 || retry.count > CONFLICT_TRIES {
                    return Err(Some(setback.into()));
                }
                retry.pause(&setback, signals).await?;
                continue;
            }
            troubled.get_or_insert_with(|| super::dispatch::Count::up(unsettled));
            match setback {
                Setback::Holds(holds) => self.hold(batch, holds),
                Setback::Unfit(reason) => self.narrow(batch, reason, false),
                _ if self.is_busy(&setback) && !batch.roots.is_empty() => {
                    self.pass.shape.members.values().for_each(|member| member.from.access.avoid_scans());
                    busy += 1;
                    let tries = if work.is_second_look() { BUSY_TRIES_AT_THE_END } else { BUSY_TRIES };
                    if busy >= tries || (batch.roots.len() > 1 && (busy > 1 || batch.suspect)) {
                        self.narrow(batch, format!("the application keeps its family busy ({setback})"), true);
                        (busy, retry) = (0, Retry::default());
                    }
                    retry.pause(&setback, signals).await?;
                }
                _ => retry.outlast(setback, signals, *patience).await?,
            }
        }
    }

    /// Whether it is the application that is in the way. A deadlock may be with another worker, and is simply tried again.
    fn is_busy(&self, setback: &Setback) -> bool {
        match setback {
            Setback::Database { place, error } => {
                error.class == ErrorClass::Contention
                    && error.number == Some(LOCK_WAIT_TIMEOUT)
                    && place.starts_with("source")
            }
            other => matches!(other, Setback::Busy(_)),
        }
    }

    /// Halves the batch, or holds its root back if it has only one.
    fn narrow(&mut self, batch: &mut Batch, reason: String, transient: bool) {
        if batch.roots.len() == 1 {
            return self.hold(batch, vec![Hold { key: batch.roots.get(0).to_vec(), reason, transient }]);
        }
        let [first, second] = batch.roots.halves();
        self.pending.push(Batch { suspect: true, ..Batch::new(second) });
        (batch.roots, batch.suspect) = (first, true);
    }

    fn hold(&mut self, batch: &mut Batch, holds: Vec<Hold>) {
        batch.roots = Hold::others(&holds, &batch.roots);
        let layout = &self.pass.shape.root().layout;
        let held =
            |hold: Hold| Held { root_key: layout.key_text(&hold.key), reason: hold.reason, transient: hold.transient };
        self.held.extend(holds.into_iter().map(held));
    }

    async fn complete(&mut self, work: &Work, batch: &Batch, moved: &Moved) -> Result<(), Halt> {
        let (pass, mut retry) = (self.pass, Retry::default());
        let held = std::mem::take(&mut self.held);
        let finished = self.pending.is_empty().then_some((work, held.as_slice()));
        loop {
            let completed = async {
                pass.tracker.complete(self.connect().await?.ledger(), &pass.ledger, batch.id, moved, finished).await
            };
            let Err(setback) = completed.await else { break };
            self.disconnect().await;
            retry.outlast(setback, pass.signals, pass.patience).await?;
        }
        if finished.is_none() {
            self.held = held;
        }
        Ok(())
    }

    async fn connect(&mut self) -> Result<&mut Links, Setback> {
        if self.links.as_ref().is_some_and(|links| !links.is_fit()) {
            self.disconnect().await;
        }
        match &mut self.links {
            Some(links) => Ok(links),
            none => Ok(none.insert(self.pass.route.connect(self.pass.names, self.number).await?)),
        }
    }
}
