use serde::{Deserialize, Serialize};

use crate::config::{Job, Mode, Processing};
use crate::engine::Preview;
use crate::mysql;
use crate::store::run_history::RunFilter;
use crate::store::{RunState, Slice, Store};

/// For a job that has never run. On the slow side of what one worker does.
const ASSUMED_ROWS_PER_SECOND: f64 = 20_000.0;
/// A shorter run is mostly its start, and tells little of its rate.
const TELLING_MS: u64 = 1000;

/// How long a run should take, without any time that it spends waiting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Estimate {
    pub ms: u64,
    /// What it rests on.
    pub ground: String,
}

impl Estimate {
    pub async fn make(store: &Store, job: &Job, mode: Mode, preview: &Preview) -> mysql::Result<Self> {
        let filter = RunFilter { job: Some(&job.name), state: Some(RunState::Done), mode: Some(mode) };
        let runs = store.runs(filter, Slice::newest(20)).await?.items;
        let past = runs.iter().find(|run| run.progress.elapsed_ms >= TELLING_MS && run.progress.rows > 0);
        let past = past.map(|run| (run.id, run.progress.rows as f64 * 1000.0 / run.progress.elapsed_ms as f64));
        Ok(Self::new(&job.processing, past, preview.roots, preview.rows()))
    }

    /// The slower of a past or assumed rate, and the pace that the job sets.
    fn new(processing: &Processing, past: Option<(i64, f64)>, roots: u64, rows: u64) -> Self {
        let (mut seconds, mut ground) = match past {
            Some((run, rate)) => (rows as f64 / rate, format!("at the rate of run {run}")),
            None => {
                (rows as f64 / ASSUMED_ROWS_PER_SECOND, "a guess, with no long run of this job to go by".to_owned())
            }
        };
        let pauses = processing.sleep.zip(processing.batch_size);
        let pauses = pauses.map(|(sleep, size)| sleep.as_secs_f64() * roots.div_ceil(size.max(1) as u64) as f64);
        let capped = processing.max_rows_per_second.filter(|&most| most > 0).map(|most| rows as f64 / most as f64);
        if let Some(paced) = pauses.into_iter().chain(capped).reduce(f64::max).filter(|&paced| paced > seconds) {
            (seconds, ground) = (paced, "at the pace that the job sets".to_owned());
        }
        Self { ms: (seconds.ceil() * 1000.0) as u64, ground }
    }
}
