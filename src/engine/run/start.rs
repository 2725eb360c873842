//! Executes a run that has its locks and has been taken from the queue, and records how it ended.

use serde::Serialize;

use super::control::{Control, Interruption, Signals};
use super::ending::ending;
use super::progress::ProgressTracker;
use super::{RETRY_LIMIT, RunLocks, pass, setup};
use crate::config::Mode;
use crate::engine::discover::Direction;
use crate::error::Failure;
use crate::exit_code::ExitCode;
use crate::store::runs::RunEnd;
use crate::store::sources::Source;
use crate::store::{JobOnSource, Origin, Progress, Run, RunId, RunState, SkippedRow, Store};

/// How many skipped roots an outcome lists. The tracking tables have all of them.
const MAX_SKIPPED_LISTED: u32 = 20;

/// How a run ended. A run that never started has no outcome.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub run: RunId,
    pub job: String,
    pub mode: Mode,
    pub state: RunState,
    /// Why it ended early, what state the data is in, and what to do.
    pub reason: Option<String>,
    pub exit_code: ExitCode,
    pub progress: Progress,
    /// The first few roots that were skipped.
    pub held: Vec<SkippedRow>,
    /// The source that the run started with, if the run ended because a different server answers at its address.
    #[serde(skip)]
    pub replaced_source: Option<Source>,
}

pub async fn start(
    store: &Store,
    subject: JobOnSource<'_>,
    run: &Run,
    mut locks: RunLocks<'_>,
    direction: Box<dyn Direction>,
    control: &Control,
) -> Outcome {
    let signals = Signals::new(control, run, (run.origin == Origin::Terminal).then_some(RETRY_LIMIT));
    let (names, how_to_resume) = (locks.names.clone(), direction.how_to_resume());
    let (mut pass_id, mut progress) = (None, Progress::default());
    let work = async {
        let setup = setup::set_up(store, subject, run, direction, &names, &signals).await?;
        let tracker = ProgressTracker::new(control, &setup.finder.resolved, subject.job.verification.level());
        let result = pass::work(subject, &setup, &names, &signals, &tracker).await;
        (pass_id, progress) = (Some(setup.pass.id), Progress { seconds_left: None, ..tracker.progress() });
        result.map(|()| setup.finder.direction.shortfall(&progress, setup.pass.resumed))
    };
    let result = locks.hold_during(run, &signals, work).await;

    let is_replaced = matches!(result, Err(Interruption::Failed(Failure::ServerChanged(_))));
    let end = ending(run, &subject.job.root_table, result, how_to_resume, &signals, &progress);
    locks.end(run, &signals, &end, &progress).await;
    let held = match pass_id.filter(|_| progress.roots_held > 0) {
        Some(pass) => store.skipped().first(pass, MAX_SKIPPED_LISTED).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let RunEnd { state, reason, exit_code, .. } = end;
    let (job, replaced_source) = (subject.job.name.clone(), is_replaced.then(|| subject.source.clone()));
    Outcome { run: run.id, job, mode: run.mode, state, reason, exit_code, progress, held, replaced_source }
}
