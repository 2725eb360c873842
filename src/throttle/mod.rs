//! Decides before each batch whether a run may go on, or must wait and why, and how large the batch should be.

mod gauge;
mod probe;
mod rate;
mod reinforce;
mod replicas;
mod size;
mod strain;

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::config::{Config, Job, Mode, Processing, Window};
use gauge::Gauge;
use rate::Rate;
use replicas::ReplicaGate;
use size::Sizer;
use strain::Strain;

/// How soon to ask again where nobody knows when the wait will end.
const SOON: Duration = Duration::from_millis(100);
/// A very large family is no reason for a very long rest.
const LONGEST_REST: Duration = Duration::from_secs(10);
/// So much data costs about as much as one more row.
const ROW_BYTES: f64 = 500.0;

/// Why a run does not start a batch now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    /// The signal, its reading and its limit: "replica lag 14 s, limit 10 s".
    pub reason: String,
    /// When to ask again.
    pub retry_after: Duration,
    /// It lasts until something outside the run changes, unlike a rest between two batches.
    pub is_hold: bool,
}

impl Wait {
    fn hold(reason: String) -> Self {
        Self { reason, retry_after: SOON, is_hold: true }
    }

    fn rest(retry_after: Duration, reason: String) -> Self {
        Self { reason, retry_after, is_hold: false }
    }
}

/// What a finished batch shows about the pace.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub roots: usize,
    pub rows: u64,
    pub bytes: u64,
    /// In bytes.
    pub largest_row: usize,
    pub delete_statements: u32,
    /// How long its transaction on the source was open.
    pub locked: Duration,
    /// The part of that which a smaller batch would take as well: round trips and the wait for a commit.
    pub overhead: Duration,
    pub ended: Instant,
}

impl Sample {
    /// Its size in rows, with its bytes counted as further rows.
    fn weight(&self) -> f64 {
        self.rows as f64 + self.bytes as f64 / ROW_BYTES
    }

    /// A batch of small families.
    #[cfg(test)]
    fn of(roots: usize, rows: u64, locked: Duration, ended: Instant) -> Self {
        Self { roots, rows, bytes: 0, largest_row: 100, delete_statements: 1, locked, overhead: Duration::ZERO, ended }
    }
}

pub struct Throttle {
    /// The job's settings, with any change of pace that was asked for since.
    pub processing: Processing,
    most_workers: usize,
    window: Option<Window>,
    /// What is said while the window is closed, and until when that is right.
    closed: Option<(Timestamp, String)>,
    replicas: Option<ReplicaGate>,
    /// How many replicas the gate watches. `None` for a run that writes nothing to the source.
    watched: Option<u64>,
    gauge: Gauge,
    strain: Strain,
    rate: Rate,
    sizer: Sizer,
    /// The last batch, with the DELETE statements of all that have ended since the run last went on.
    to_rest_after: Option<Sample>,
}

impl Throttle {
    pub fn new(config: &Config, job: &Job, mode: Mode) -> Self {
        // On each server a run also keeps connections for its lock, its scan and its bookkeeping; on the source, the gauge's.
        let connections =
            config.source.max_connections.saturating_sub(1).min(config.destination.max_connections) as usize;
        let writes_to_source = mode != Mode::CopyOnly;
        Self {
            processing: job.processing.clone(),
            most_workers: connections.saturating_sub(3).max(1),
            window: job.window_for(mode).cloned(),
            closed: None,
            replicas: (writes_to_source && config.replication.enabled).then(|| ReplicaGate::new(&config.replication)),
            watched: writes_to_source.then_some(if config.replication.enabled {
                config.replication.servers.len() as u64
            } else {
                0
            }),
            gauge: Gauge::new(&config.source.endpoint),
            strain: Strain::default(),
            rate: Rate::default(),
            sizer: Sizer::default(),
            to_rest_after: None,
        }
    }

    /// `None` means go. It asks the servers only now and then, however often it is called, and is safe to cancel.
    pub async fn check(&mut self) -> Option<Wait> {
        if let Some(wait) = self.sentinel().or_else(|| self.closed_window()).or_else(|| self.rest()) {
            return Some(wait);
        }
        self.to_rest_after = None;
        self.read_source().await;
        match self.too_many_threads() {
            None => self.replicas.as_mut()?.check().await.map(Wait::hold),
            wait => wait,
        }
    }

    pub fn record(&mut self, sample: Sample) {
        self.sizer.record(&sample);
        self.strain.record(&sample);
        self.rate.record(&sample, self.processing.max_rows_per_second);
        let earlier = self.to_rest_after.map_or(0, |earlier| earlier.delete_statements);
        self.to_rest_after = Some(Sample { delete_statements: sample.delete_statements + earlier, ..sample });
    }

    /// Roots in the next batch.
    pub fn batch_size(&self) -> usize {
        self.processing.batch_size.unwrap_or_else(|| {
            let eased = self.sizer.roots() / if self.easing().is_some() { 2 } else { 1 };
            self.rate_limit().map_or(eased, |limit| eased.min(self.rate.most_roots(limit))).max(1)
        })
    }

    /// Whether a batch may have fewer roots than [`Self::batch_size`] where that keeps the workers busy.
    pub fn chooses_size(&self) -> bool {
        self.processing.batch_size.is_none()
    }

    /// How many batches may be under way at once.
    pub fn workers(&self) -> usize {
        let sleeps =
            self.processing.sleep.is_some_and(|sleep| !sleep.is_zero()) || !self.processing.delete_sleep.is_zero();
        let chosen =
            self.rate_limit().map_or(usize::MAX, |limit| self.rate.most_workers(limit)).min(self.sizer.workers());
        let workers = self.processing.workers.unwrap_or(if sleeps { 1 } else { chosen });
        if self.easing().is_some() { 1 } else { workers.clamp(1, self.most_workers) }
    }

    pub fn most_workers(&self) -> usize {
        self.most_workers
    }

    pub fn is_window_open(&self) -> bool {
        self.window.as_ref().is_none_or(|window| window.is_open(Timestamp::now()))
    }

    /// It connects again when it next has to ask.
    pub async fn close(&mut self) {
        self.gauge.close().await;
        if let Some(replicas) = &mut self.replicas {
            replicas.close().await;
        }
    }

    fn sentinel(&self) -> Option<Wait> {
        let path = self.processing.sentinel_file.as_ref()?;
        match path.symlink_metadata() {
            Ok(_) => Some(Wait::hold(format!("the sentinel file {} exists", path.display()))),
            Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
                None
            }
            Err(error) => {
                Some(Wait::hold(format!("cannot tell whether the sentinel file {} exists: {error}", path.display())))
            }
        }
    }

    fn closed_window(&mut self) -> Option<Wait> {
        let now = Timestamp::now();
        let window = self.window.as_ref().filter(|window| !window.is_open(now))?;
        if self.closed.as_ref().is_none_or(|(until, _)| now >= *until) {
            self.closed =
                Some((window.next_opening(now).map_or(now, |time| time.timestamp()), window.why_closed(now)?));
        }
        self.closed.as_ref().map(|(_, reason)| Wait::hold(reason.clone()))
    }

    /// The longest of the rests that the last batch calls for. They are worked out anew each time, so that a change of
    /// pace cuts one short.
    fn rest(&self) -> Option<Wait> {
        let (last, now) = (self.to_rest_after?, Instant::now());
        let left = |length: Duration| (last.ended + length).checked_duration_since(now);
        let sleep = self.processing.sleep.unwrap_or_default() + self.processing.delete_sleep * last.delete_statements;
        let sleep =
            left(sleep).map(|time| Wait::rest(time, format!("pause of {} s between batches", sleep.as_secs_f64())));
        let rate = self.rate_limit().and_then(|limit| {
            Some(Wait::rest(self.rate.wait(limit, now)?, format!("keeping to the limit of {limit} rows per second")))
        });
        let eased = self
            .easing()
            .and_then(|(factor, reason)| Some(Wait::rest(left((last.locked * factor).min(LONGEST_REST))?, reason)));
        [sleep, rate, eased].into_iter().flatten().max_by_key(|wait| wait.retry_after)
    }

    /// For a run that paces itself: how many times as long as a batch took it rests after it, and why.
    pub fn easing(&self) -> Option<(u32, String)> {
        match self.strain.rest() {
            _ if self.processing.sleep.is_some() => None,
            Some((factor, reason)) => Some((factor, reason.to_owned())),
            None if self.gauge.replicas > 0 && self.replicas.is_none() => {
                Some((1, format!("cautious pace: {}", self.unwatched_replicas())))
            }
            None => None,
        }
    }

    async fn read_source(&mut self) {
        let (paces_itself, limit) = (self.processing.sleep.is_none(), self.processing.max_threads_running);
        if (paces_itself || limit.is_some())
            && self.gauge.read_load().await
            && let Ok(load) = self.gauge.load
        {
            let was_calm = self.strain.rest().is_none();
            self.strain.observe(load, limit.is_none());
            match (self.strain.rest(), was_calm) {
                (Some((_, reason)), true) if paces_itself => tracing::info!("Easing off: {reason}"),
                (None, false) if paces_itself => tracing::info!("Back to full pace"),
                _ => {}
            }
        }
        if let Some(watched) = self.watched {
            let known = self.gauge.replicas;
            self.gauge.count_replicas().await;
            if known <= watched && self.gauge.replicas > watched {
                let pace = match (watched, paces_itself) {
                    (0, true) => "Going at a cautious pace",
                    (0, false) => "Only sleep_seconds sets the pace",
                    _ => "Some replicas may fall behind",
                };
                tracing::warn!(
                    "{pace}: {}. With them listed there, the run waits when they lag.",
                    self.unwatched_replicas()
                );
            }
        }
    }

    fn too_many_threads(&self) -> Option<Wait> {
        let limit = self.processing.max_threads_running?;
        Some(Wait::hold(match &self.gauge.load {
            Ok(load) if load.threads <= limit => return None,
            Ok(load) => format!("{} threads running on the source, limit {limit}", load.threads),
            Err(error) => format!("cannot count the threads running on the source: {error}"),
        }))
    }

    fn unwatched_replicas(&self) -> String {
        let watched = self.watched.filter(|&count| count > 0).map_or("none".to_owned(), |count| count.to_string());
        format!("the source has replicas ({}), and `replication` watches {watched}", self.gauge.replicas)
    }

    fn rate_limit(&self) -> Option<u64> {
        self.processing.max_rows_per_second.filter(|&limit| limit > 0)
    }
}
