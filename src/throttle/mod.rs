//! Decides before each batch whether a run may go on, or must wait and why, and how large the batch should be.

mod size;

use std::time::{Duration, Instant};

use crate::config::{Config, Job, Processing};
use size::Sizer;

/// Why a run does not start a batch now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    /// The signal, its reading and its limit: "replica lag 14 s, limit 10 s".
    pub reason: String,
    /// When to ask again.
    pub retry_after: Duration,
}

/// What a finished batch shows about the pace.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub roots: usize,
    pub rows: u64,
    pub bytes: u64,
    pub delete_statements: u32,
    /// How long its transaction on the source was open.
    pub locked: Duration,
    /// The part of that which a smaller batch would take as well: round trips and the wait for a commit.
    pub overhead: Duration,
    pub ended: Instant,
}

pub struct Throttle {
    /// The job's settings, with any change of pace that was asked for since.
    pub processing: Processing,
    most_workers: usize,
    sizer: Sizer,
    resting_until: Option<(Instant, Duration)>,
}

impl Throttle {
    pub fn new(config: &Config, job: &Job) -> Self {
        // On each server a run also keeps connections for its lock, its scan and its bookkeeping.
        let connections = config.source.max_connections.min(config.destination.max_connections) as usize;
        Self {
            processing: job.processing.clone(),
            most_workers: connections.saturating_sub(3).max(1),
            sizer: Sizer::default(),
            resting_until: None,
        }
    }

    /// `None` means go.
    pub async fn check(&mut self) -> Option<Wait> {
        let (until, length) = self.resting_until?;
        let retry_after = until.checked_duration_since(Instant::now())?;
        Some(Wait { reason: format!("pause of {} s between batches", length.as_secs_f64()), retry_after })
    }

    pub fn record(&mut self, sample: Sample) {
        self.sizer.record(&sample);
        let rest = self.processing.sleep.unwrap_or_default() + self.processing.delete_sleep * sample.delete_statements;
        self.resting_until = Some((sample.ended + rest, rest));
    }

    /// Roots in the next batch.
    pub fn batch_size(&self) -> usize {
        self.processing.batch_size.unwrap_or_else(|| self.sizer.roots())
    }

    /// How many batches may be under way at once.
    pub fn workers(&self) -> usize {
        let sleeps =
            self.processing.sleep.is_some_and(|sleep| !sleep.is_zero()) || !self.processing.delete_sleep.is_zero();
        self.processing
            .workers
            .unwrap_or_else(|| if sleeps { 1 } else { self.sizer.workers() })
            .clamp(1, self.most_workers)
    }

    pub fn most_workers(&self) -> usize {
        self.most_workers
    }
}
