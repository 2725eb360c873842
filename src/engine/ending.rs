//! How a run ended, in its state, its exit code and its words.

use super::control::Signals;
use super::{Failure, Halt};
use crate::config::Mode;
use crate::store::{Ending, EventKind, Origin, Progress, RestoreSelection, Run, RunState, Wanted};
use crate::wording::with_noun;

/// `worked` says, for a run that reached its end, whether it continued an earlier one.
pub fn ending(run: &Run, worked: Result<bool, Halt>, signals: &Signals, progress: &Progress) -> Ending {
    let again = match (run.origin, run.mode, run.plan_id) {
        (Origin::Terminal, ..) => "Run the same command again",
        (_, _, Some(_)) => "If its plan is still approved, run that again",
        (_, Mode::Restore, _) => "Restore the same roots again",
        _ => "Launch the job again",
    };
    let data = match run.mode {
        Mode::Archive | Mode::Restore => {
            "No row is lost: none was deleted without a committed copy, and no family is split"
        }
        Mode::CopyOnly => "The source is unchanged",
        Mode::Purge => "Only whole families that matched the filter were deleted",
    };
    let failed = |failure: &Failure, advice: &str| {
        (EventKind::Failed, RunState::Failed, failure.exit_code(), Some(format!("{failure}\n{advice}")))
    };
    let stopped = |exit_code, reason| (EventKind::Stopped, RunState::Stopped, exit_code, Some(reason));
    let (kind, state, exit_code, reason) = match (worked, signals.lost.borrow().as_ref()) {
        (Ok(resumed), _) => match shortfall(run, progress, resumed) {
            Some(left) => (EventKind::Incomplete, RunState::Done, Run::INCOMPLETE, Some(left)),
            None => (EventKind::Done, RunState::Done, 0, None),
        },
        (Err(Some(failure @ Failure::Lost(_))), _) => failed(
            &failure,
            "The run's counts include rows that the archive may no longer have. If they have left the source, \
             put them back from a newer backup or the binary log of either side before you run the job again.",
        ),
        (Err(_), Some(why)) => stopped(4, format!("The run stopped because {why}.\n{data}.")),
        (Err(None), None) => stopped(6, format!("Stopped before the end. {again} to continue.")),
        (Err(Some(failure @ Failure::ServerChanged(_))), None) => stopped(
            failure.exit_code(),
            format!(
                "The run stopped because {failure}.\nThe next run checks the new server, and starts from the first key."
            ),
        ),
        (Err(Some(failure @ Failure::Refused(_))), None) => {
            (EventKind::Stopped, RunState::Failed, failure.exit_code(), Some(format!("{failure}\n{data}.")))
        }
        (Err(Some(failure)), None) => {
            failed(&failure, &format!("{data}. {again} to continue, once the cause is gone."))
        }
    };
    let mut done = format!("Done: {} of {}", with_noun(progress.rows, "row"), with_noun(progress.roots_moved, "root"));
    if progress.roots_held > 0 {
        done += &format!(", with {} held back", with_noun(progress.roots_held, "root"));
    }
    let message = reason.clone().unwrap_or(done);
    if state == RunState::Failed {
        tracing::error!("{}", message.lines().next().unwrap_or_default())
    } else {
        tracing::info!("{message}")
    }
    signals.events.borrow_mut().push((kind, message));
    // An executor that shuts down stops its runs, and expects to resume them. So too after a change of server.
    let interrupted = exit_code == 6 && run.origin != Origin::Terminal && signals.wanted.get() != Wanted::Stop;
    Ending { state, reason, exit_code, interrupted }
}

/// What a restore that reached its end has left, of all that it was asked for.
fn shortfall(run: &Run, progress: &Progress, resumed: bool) -> Option<String> {
    let selection = run.options.restore.as_ref()?;
    let restored = match progress.rows {
        0 => "Nothing was restored".to_owned(),
        rows => format!("Restored {}", with_noun(rows, "row")),
    };
    if progress.roots_held > 0 {
        Some(format!("{restored}, and {} could not be restored.", with_noun(progress.roots_held, "root")))
    } else if progress.notes.iter().any(|note| note.is_shortfall) {
        Some(format!("{restored}, and some of the related rows stay in the archive."))
    } else {
        let matched_nothing = progress.rows == 0 && !resumed && matches!(selection, RestoreSelection::Where(_));
        matched_nothing.then(|| format!("{restored}, since no row in the archive matches the condition."))
    }
}
