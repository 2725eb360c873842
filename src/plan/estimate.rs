//! Estimates how long a plan's run will take.

use serde::{Deserialize, Serialize};

use crate::config::{Job, Mode, Processing};
use crate::mysql;
use crate::preview::Preview;
use crate::store::runs::RunFilter;
use crate::store::{PageRequest, RunId, RunState, Store};

/// The rate that is assumed without a previous run to measure. It is a low estimate for one worker.
const ASSUMED_ROWS_PER_SECOND: f64 = 20_000.0;
/// A shorter run consists mostly of its startup, so its rate is not representative.
const MIN_MEASURED_RUN_MS: u64 = 1000;

/// The expected duration of a run, not counting any time that it spends waiting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Estimate {
    pub ms: u64,
    /// What the estimate is based on, in words.
    pub ground: String,
}

impl Estimate {
    pub async fn make(store: &Store, job: &Job, mode: Mode, preview: &Preview) -> mysql::Result<Self> {
        let filter = RunFilter { job: Some(&job.name), state: Some(RunState::Done), mode: Some(mode) };
        let runs = store.runs().list(filter, PageRequest::newest(20)).await?.items;
        let past = runs.iter().find(|run| run.progress.elapsed_ms >= MIN_MEASURED_RUN_MS && run.progress.rows > 0);
        let past = past.map(|run| (run.id, run.progress.rows as f64 * 1000.0 / run.progress.elapsed_ms as f64));
        Ok(Self::new(&job.processing, past, preview.roots, preview.rows()))
    }

    /// Uses the rate of a past run or the assumed rate, unless the job's speed limits make the run slower than that.
    fn new(processing: &Processing, past: Option<(RunId, f64)>, roots: u64, rows: u64) -> Self {
        let (mut seconds, mut ground) = match past {
            Some((run, rate)) => (rows as f64 / rate, format!("based on the speed of run {run}")),
            None => (
                rows as f64 / ASSUMED_ROWS_PER_SECOND,
                "a guess, because no recent run was long enough to measure".to_owned(),
            ),
        };
        let pauses = processing.sleep.zip(processing.batch_size);
        let pauses = pauses.map(|(sleep, size)| sleep.as_secs_f64() * roots.div_ceil(size.max(1) as u64) as f64);
        let capped = processing.max_rows_per_second.filter(|&limit| limit > 0).map(|limit| rows as f64 / limit as f64);
        if let Some(throttled) =
            pauses.into_iter().chain(capped).reduce(f64::max).filter(|&throttled| throttled > seconds)
        {
            (seconds, ground) = (throttled, "based on the job's speed limits".to_owned());
        }
        Self { ms: (seconds.ceil() * 1000.0) as u64, ground }
    }
}
