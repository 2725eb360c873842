//! Decides before each batch whether the run may continue or must wait, and how large the batch should be.

mod backoff;
mod batch_size;
mod extra_workers;
mod probe;
mod rate_limit;
mod replicas;
mod sample;
mod source_load;

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::config::{Config, Job, Mode, Processing, Window};
use crate::wording::pluralize;
use backoff::Backoff;
use batch_size::BatchSizer;
use rate_limit::RateLimiter;
use replicas::ReplicaMonitor;
pub use sample::Sample;
use source_load::SourceMonitor;

/// How soon to check again when the end of a wait is not known.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Caps the backoff pause, which is a multiple of the batch's duration and would be very long after one huge batch.
const MAX_BACKOFF_PAUSE: Duration = Duration::from_secs(10);

/// The reason why a run cannot start a batch yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    /// What is being waited for, with its current value and its limit: "replica lag 14 s, limit 10 s".
    pub reason: String,
    /// How long to wait before checking again.
    pub retry_after: Duration,
    /// True if the wait lasts until something outside the run changes. False for a timed pause between two batches.
    pub is_blocked: bool,
}

impl Wait {
    fn blocked(reason: String) -> Self {
        Self { reason, retry_after: POLL_INTERVAL, is_blocked: true }
    }

    fn pause(retry_after: Duration, reason: String) -> Self {
        Self { reason, retry_after, is_blocked: false }
    }
}

pub struct Throttle {
    /// The job's settings, including any speed limits that were changed during the run.
    pub processing: Processing,
    max_workers: usize,
    window: Option<Window>,
    /// The cached message for a closed window, and the time at which it goes out of date.
    closed_window_reason: Option<(Timestamp, String)>,
    replicas: Option<ReplicaMonitor>,
    writes_to_source: bool,
    source: SourceMonitor,
    load_backoff: Backoff,
    rate_limiter: RateLimiter,
    sizer: BatchSizer,
    /// The batch that the run has yet to pause after. Its `delete_statements` also counts those of the other batches
    /// that have ended since the last pause.
    last_batch: Option<Sample>,
}

impl Throttle {
    pub fn new(config: &Config, job: &Job, mode: Mode) -> Self {
        // On each server the run also needs three connections for its lock, its scan and its bookkeeping. On the source
        // it needs a fourth, to read the load.
        let connections =
            config.source.max_connections.saturating_sub(1).min(config.destination.max_connections) as usize;
        let writes_to_source = mode != Mode::CopyOnly;
        Self {
            processing: job.processing.clone(),
            max_workers: connections.saturating_sub(3).max(1),
            window: job.window_for(mode).cloned(),
            closed_window_reason: None,
            replicas: (writes_to_source && config.replication.enabled)
                .then(|| ReplicaMonitor::new(&config.replication)),
            writes_to_source,
            source: SourceMonitor::new(&config.source.endpoint),
            load_backoff: Backoff::default(),
            rate_limiter: RateLimiter::default(),
            sizer: BatchSizer::default(),
            last_batch: None,
        }
    }

    /// Returns `None` if the next batch may start. It can be called often, because it queries the servers only at
    /// intervals. It is safe to cancel.
    pub async fn check(&mut self) -> Option<Wait> {
        if let Some(wait) =
            self.sentinel_file_wait().or_else(|| self.window_wait()).or_else(|| self.pause_after_batch())
        {
            return Some(wait);
        }
        self.last_batch = None;
        self.read_source_status().await;
        match self.threads_running_wait() {
            None => self.replicas.as_mut()?.check().await.map(Wait::blocked),
            wait => wait,
        }
    }

    pub fn record(&mut self, sample: Sample) {
        self.sizer.record(&sample);
        self.load_backoff.record(&sample);
        self.rate_limiter.record(&sample, self.processing.max_rows_per_second);
        let earlier = self.last_batch.map_or(0, |earlier| earlier.delete_statements);
        self.last_batch = Some(Sample { delete_statements: sample.delete_statements + earlier, ..sample });
    }

    /// The number of root rows for the next batch.
    pub fn batch_size(&self) -> usize {
        self.processing.batch_size.unwrap_or_else(|| {
            let roots = self.sizer.roots() / if self.backoff().is_some() { 2 } else { 1 };
            self.rate_limit().map_or(roots, |limit| roots.min(self.rate_limiter.max_roots(limit))).max(1)
        })
    }

    /// Whether the batch size is chosen automatically. If so, a batch may have fewer root rows than
    /// [`Self::batch_size`] when that keeps the workers busy.
    pub fn is_batch_size_automatic(&self) -> bool {
        self.processing.batch_size.is_none()
    }

    /// How many batches may be in progress at once.
    pub fn workers(&self) -> usize {
        let sleeps =
            self.processing.sleep.is_some_and(|sleep| !sleep.is_zero()) || !self.processing.delete_sleep.is_zero();
        let chosen = self
            .rate_limit()
            .map_or(usize::MAX, |limit| self.rate_limiter.workers_needed(limit))
            .min(self.sizer.workers());
        let workers = self.processing.workers.unwrap_or(if sleeps { 1 } else { chosen });
        if self.backoff().is_some() { 1 } else { workers.clamp(1, self.max_workers) }
    }

    pub fn max_workers(&self) -> usize {
        self.max_workers
    }

    pub fn is_window_open(&self) -> bool {
        self.window.as_ref().is_none_or(|window| window.is_open(Timestamp::now()))
    }

    /// Closes the throttle's connections. It reconnects when it next needs to query a server.
    pub async fn close(&mut self) {
        self.source.close().await;
        if let Some(replicas) = &mut self.replicas {
            replicas.close().await;
        }
    }

    fn sentinel_file_wait(&self) -> Option<Wait> {
        let path = self.processing.sentinel_file.as_ref()?;
        match path.symlink_metadata() {
            Ok(_) => Some(Wait::blocked(format!("the sentinel file {} exists", path.display()))),
            Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
                None
            }
            Err(error) => {
                Some(Wait::blocked(format!("cannot tell whether the sentinel file {} exists: {error}", path.display())))
            }
        }
    }

    fn window_wait(&mut self) -> Option<Wait> {
        let now = Timestamp::now();
        let window = self.window.as_ref().filter(|window| !window.is_open(now))?;
        if self.closed_window_reason.as_ref().is_none_or(|(until, _)| now >= *until) {
            self.closed_window_reason =
                Some((window.next_opening(now).map_or(now, |time| time.timestamp()), window.why_closed(now)?));
        }
        self.closed_window_reason.as_ref().map(|(_, reason)| Wait::blocked(reason.clone()))
    }

    /// The longest of the pauses that the last batch requires. They are calculated again on each call, so that a change
    /// of the speed limits can end a pause early.
    fn pause_after_batch(&self) -> Option<Wait> {
        let (last, now) = (self.last_batch?, Instant::now());
        let remaining = |length: Duration| (last.ended + length).checked_duration_since(now);
        let sleep = self.processing.sleep.unwrap_or_default() + self.processing.delete_sleep * last.delete_statements;
        let sleep = remaining(sleep)
            .map(|time| Wait::pause(time, format!("pause of {} s between batches", sleep.as_secs_f64())));
        let rate = self.rate_limit().and_then(|limit| {
            Some(Wait::pause(
                self.rate_limiter.wait(limit, now)?,
                format!("keeping to the limit of {limit} rows per second"),
            ))
        });
        let backoff = self.backoff().and_then(|(factor, reason)| {
            Some(Wait::pause(remaining((last.locked * factor).min(MAX_BACKOFF_PAUSE))?, reason))
        });
        [sleep, rate, backoff].into_iter().flatten().max_by_key(|wait| wait.retry_after)
    }

    /// If the run is slowing itself down: the length of the pause as a multiple of the batch's duration, and the
    /// reason. A run with `sleep_seconds` never does this.
    pub fn backoff(&self) -> Option<(u32, String)> {
        match self.load_backoff.current() {
            _ if self.processing.sleep.is_some() => None,
            Some((factor, reason)) => Some((factor, reason.to_owned())),
            None if self.source.replicas > 0 && self.replicas.is_none() => {
                Some((1, self.describe_unmonitored_replicas()))
            }
            None => None,
        }
    }

    async fn read_source_status(&mut self) {
        let (is_adaptive, limit) = (self.processing.sleep.is_none(), self.processing.max_threads_running);
        if (is_adaptive || limit.is_some())
            && self.source.read_load().await
            && let Ok(load) = self.source.load
        {
            let was_at_full_speed = self.load_backoff.current().is_none();
            self.load_backoff.observe(load, limit.is_none());
            match (self.load_backoff.current(), was_at_full_speed) {
                (Some((_, reason)), true) if is_adaptive => tracing::info!("Slowing down: {reason}"),
                (None, false) if is_adaptive => tracing::info!("Back to full speed"),
                _ => {}
            }
        }
        if self.writes_to_source {
            let (known, monitored) = (self.source.replicas, self.monitored_replicas());
            self.source.count_replicas().await;
            if known <= monitored && self.source.replicas > monitored {
                let effect = match (monitored, is_adaptive) {
                    (0, true) => "Slowing down as a precaution",
                    (0, false) => {
                        "Replicas may fall behind, because the run pauses for `sleep_seconds` without checking their \
                         lag"
                    }
                    _ => "Some replicas may fall behind",
                };
                tracing::warn!(
                    "{effect}: {}. Enable that block and list every replica in it, so that the run waits when one \
                     lags.",
                    self.describe_unmonitored_replicas()
                );
            }
        }
    }

    fn threads_running_wait(&self) -> Option<Wait> {
        let limit = self.processing.max_threads_running?;
        Some(Wait::blocked(match &self.source.load {
            Ok(load) if load.threads <= limit => return None,
            Ok(load) => format!("{} threads running on the source, limit {limit}", load.threads),
            Err(error) => format!("cannot count the threads running on the source: {error}"),
        }))
    }

    fn monitored_replicas(&self) -> u64 {
        self.replicas.as_ref().map_or(0, ReplicaMonitor::count)
    }

    fn describe_unmonitored_replicas(&self) -> String {
        let monitored = match self.monitored_replicas() {
            0 => "none".to_owned(),
            count => format!("only {count}"),
        };
        format!(
            "the source has {}, and the `replication` block monitors {monitored}",
            pluralize(self.source.replicas, "replica")
        )
    }

    fn rate_limit(&self) -> Option<u64> {
        self.processing.max_rows_per_second.filter(|&limit| limit > 0)
    }
}
