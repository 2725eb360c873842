//! Hands out work, one worker at a time, when the throttle and the people in charge allow it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::{Mutex, Notify};

use super::Halt;
use super::feed::{Feed, Page, SECOND_LOOK_ROOTS, Source};
use super::gate::{Gate, POLL};
use super::pass::Pass;
use super::retry::Retry;
use crate::config::Processing;
use crate::row::Tuples;
use crate::store::Pace;
use crate::throttle::Sample;

/// `batch_size` is held to this, which the ledger and the budget of a batch are made for.
const MOST_ROOTS: usize = 50_000;
/// A batch that is cut short, to keep the workers busy, still has this part of its size.
const SMALLEST_SHARE: usize = 3;

/// Roots that a worker sees through together.
#[derive(Default)]
pub struct Work {
    /// Its number in the scan, and its last key.
    pub place: Option<(u64, String)>,
    /// How many of its roots the run meets for the first time.
    pub new_roots: u64,
    /// The entries in the list of held roots that it has another look at.
    pub released: Vec<i64>,
}

impl Work {
    pub fn is_second_look(&self) -> bool {
        !self.released.is_empty()
    }
}

/// Adds one to a count for as long as it lives.
pub struct Count<'a>(&'a Cell<usize>, Option<&'a Notify>);

impl<'a> Count<'a> {
    pub fn up(count: &'a Cell<usize>) -> Self {
        count.set(count.get() + 1);
        Self(count, None)
    }
}

impl Drop for Count<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
        self.1.inspect(|ended| ended.notify_one());
    }
}

pub struct Dispatcher<'a> {
    pass: &'a Pass<'a>,
    state: Mutex<State<'a>>,
    /// A worker's reports wait here, since the throttle may be busy asking a server.
    samples: RefCell<Vec<Sample>>,
    batch_ended: Notify,
    /// The last key that the scan has given, and how many it gave.
    pub scanned: RefCell<(Option<Vec<u8>>, u64)>,
    one_at_a_time: bool,
}

struct State<'a> {
    feed: Feed<'a>,
    gate: &'a mut Gate,
    page: Page,
    taken: usize,
    works: u64,
    pace: Pace,
}

impl<'a> Dispatcher<'a> {
    pub fn new(pass: &'a Pass<'a>, source: Source<'a>, gate: &'a mut Gate) -> Self {
        let cursor = if let Source::Scan(scanner) = &source { scanner.cursor.clone() } else { None };
        // In these, what one batch may take depends on what the last has taken.
        let one_at_a_time = matches!(source, Source::Held { .. }) || pass.is_sequential();
        let state = State {
            feed: Feed::new(source, &pass.route, &pass.shape.root().layout, Some(pass.names)),
            gate,
            page: Page::default(),
            taken: 0,
            works: 0,
            pace: Pace::default(),
        };
        let (samples, batch_ended, scanned) = (RefCell::default(), Notify::new(), RefCell::new((cursor, 0)));
        Self { pass, state: Mutex::new(state), samples, batch_ended, scanned, one_at_a_time }
    }

    pub fn record(&self, sample: Sample) {
        self.samples.borrow_mut().push(sample);
    }

    /// The next work with its roots, or `None` when there is no more. The count lasts as long as the work.
    pub async fn next(&self) -> Result<Option<(Work, Tuples, Count<'_>)>, Halt> {
        let signals = self.pass.signals;
        let mut state = self.state.lock().await;
        let mut retry = Retry::default();
        loop {
            if state.feed.done && state.left() == 0 {
                state.feed.close().await;
                return Ok(None);
            } else if signals.halt.is_cancelled() {
                state.feed.close().await;
                return Err(None);
            }
            self.samples.take().into_iter().for_each(|sample| state.gate.throttle.record(sample));
            state.follow(signals.pace.get(), &self.pass.job.processing);
            let workers = if self.one_at_a_time { 1 } else { state.gate.throttle.workers() };
            if signals.batches_under_way.get() >= workers {
                tokio::time::timeout(POLL, self.batch_ended.notified()).await.ok();
            } else if let Some(time) = state.gate.must_wait(signals).await {
                if state.gate.is_parked {
                    state.feed.close().await;
                }
                signals.rest(time).await;
            } else if state.needs_page(signals.batches_under_way.get()) {
                match signals.halt.run_until_cancelled(state.feed.page()).await {
                    Some(Ok(page)) => self.add(&mut state, page),
                    Some(Err(setback)) => retry.outlast(setback, signals, self.pass.patience).await?,
                    None => {}
                }
            } else {
                if state.works == 0 && self.pass.record.position.is_none() && state.has_position(self.pass) {
                    self.pass.with_ledger(async |connection| self.pass.ledger.clear_position(connection).await).await?;
                }
                let (work, roots) = state.take(self.pass);
                let mut count = Count::up(&signals.batches_under_way);
                count.1 = Some(&self.batch_ended);
                return Ok(Some((work, roots, count)));
            }
        }
    }

    fn add(&self, state: &mut State, page: Page) {
        let mut scanned = self.scanned.borrow_mut();
        if !matches!(state.feed.source, Source::Held { .. }) {
            *scanned = (page.keys.last().map(<[u8]>::to_vec).or(scanned.0.take()), scanned.1 + page.keys.len() as u64);
            if state.feed.done {
                self.pass.tracker.set_total(scanned.1);
            }
        }
        let (old, taken) = (std::mem::take(&mut state.page), std::mem::take(&mut state.taken));
        state.page.keys = old.keys.range(taken..old.keys.len()).chain(page.keys.iter()).collect();
        state.page.entries = old.entries.into_iter().skip(taken).chain(page.entries).collect();
    }
}

impl State<'_> {
    fn left(&self) -> usize {
        self.page.keys.len() - self.taken
    }

    fn has_position(&self, pass: &Pass) -> bool {
        matches!(self.feed.source, Source::Scan(_) | Source::Listed(_)) && pass.keeps_position()
    }

    fn batch_size(&self) -> usize {
        let throttle = &self.gate.throttle;
        let full = throttle.batch_size().clamp(1, MOST_ROOTS);
        match self.feed.source {
            Source::Held { .. } => SECOND_LOOK_ROOTS,
            // The last roots are shared out, so that the workers end together.
            _ if self.feed.done && throttle.chooses_size() => {
                (self.left() / throttle.workers()).clamp(full.div_ceil(SMALLEST_SHARE), full)
            }
            _ => full,
        }
    }

    /// While a sparse filter's next roots are looked for, those that have been found can go.
    fn needs_page(&self, batches_under_way: usize) -> bool {
        let scans = matches!(self.feed.source, Source::Scan(_));
        let may_be_short = scans && batches_under_way == 0 && self.gate.throttle.chooses_size();
        !self.feed.done && self.left() < self.batch_size().div_ceil(if may_be_short { SMALLEST_SHARE } else { 1 })
    }

    /// Applies a change of pace over the job's own settings.
    fn follow(&mut self, pace: Pace, own: &Processing) {
        if std::mem::replace(&mut self.pace, pace) != pace {
            self.gate.throttle.processing = Processing {
                batch_size: pace.batch_size.or(own.batch_size),
                sleep: pace.sleep_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or(own.sleep),
                max_rows_per_second: pace.max_rows_per_second.or(own.max_rows_per_second),
                workers: pace.workers.or(own.workers),
                ..own.clone()
            };
        }
    }

    fn take(&mut self, pass: &Pass) -> (Work, Tuples) {
        let (mut bytes, room) = (0, pass.ledger.room_for_roots());
        let fitting =
            self.page.keys.range(self.taken..self.page.keys.len()).take(self.batch_size()).take_while(|key| {
                bytes += key.len();
                bytes < room
            });
        let range = self.taken..self.taken + fitting.count().max(1);
        let roots: Tuples = self.page.keys.range(range.clone()).collect();
        let mut work = Work { new_roots: roots.len() as u64, ..Work::default() };
        match self.feed.source {
            _ if self.has_position(pass) => {
                work.place = roots.last().map(|key| (self.works, pass.shape.root().layout.key_text(key)));
            }
            Source::Held { .. } => (work.new_roots, work.released) = (0, self.page.entries[range.clone()].to_vec()),
            _ => {}
        }
        (self.taken, self.works) = (range.end, self.works + 1);
        (work, roots)
    }
}
