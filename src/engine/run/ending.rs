//! Decides a run's final state, exit code and message, and logs the message.

use super::control::{Interruption, Signals};
use crate::error::Failure;
use crate::exit_code::ExitCode;
use crate::store::runs::RunEnd;
use crate::store::{EventKind, Origin, Progress, RequestedState, Run, RunState};
use crate::wording::pluralize;

/// If the run reached its end, `result` describes what it left undone, if anything. `how_to_resume` is used only for a
/// run that was started neither in a terminal nor from a plan.
pub fn ending(
    run: &Run,
    root_table: &str,
    result: Result<Option<String>, Interruption>,
    how_to_resume: &str,
    signals: &Signals,
    progress: &Progress,
) -> RunEnd {
    let resume_advice = match (run.origin, run.plan_id) {
        (Origin::Terminal, _) => "Run the same command again",
        (_, Some(_)) => "If the plan is still approved, run it again",
        _ => how_to_resume,
    };
    let data_state = match (run.mode.copies(), run.mode.deletes()) {
        (true, true) => "No row is lost, because a row is deleted only after its copy is committed",
        (true, false) => "The source is unchanged",
        (false, _) => "Only rows that matched the filter were deleted, each together with all its related rows",
    };
    // An executor stops its runs when it shuts down, and the next executor resumes those that are marked as
    // interrupted. The same happens after a change of server.
    let can_resume = matches!(result, Err(Interruption::Stopped | Interruption::Failed(Failure::ServerChanged(_))));
    let interrupted = can_resume
        && signals.lost_lock.borrow().is_none()
        && run.origin != Origin::Terminal
        && signals.requested_state.get() != RequestedState::Stop;
    let failed = |failure: &Failure, advice: &str| {
        (EventKind::Failed, RunState::Failed, failure.exit_code(), Some(format!("{failure}\n{advice}")))
    };
    let stopped = |exit_code, reason| (EventKind::Stopped, RunState::Stopped, exit_code, Some(reason));
    let (kind, state, exit_code, reason) = match (result, signals.lost_lock.borrow().as_ref()) {
        (Ok(Some(undone)), _) => (EventKind::Incomplete, RunState::Done, ExitCode::Incomplete, Some(undone)),
        (Ok(None), _) => (EventKind::Done, RunState::Done, ExitCode::Done, None),
        (Err(Interruption::Failed(failure @ Failure::CopiesLost(_))), _) => failed(
            &failure,
            "The run's counts include rows that the archive may no longer have. If they have been deleted from the \
             source, put them back from a newer backup or from the binary log of either server before you run the job \
             again.",
        ),
        (Err(_), Some(cause)) => stopped(ExitCode::Locked, format!("The run stopped because {cause}.\n{data_state}.")),
        (Err(Interruption::Stopped), None) => {
            stopped(ExitCode::Stopped, format!("Stopped before the end. {resume_advice} to resume."))
        }
        (Err(Interruption::Failed(failure @ Failure::ServerChanged(_))), None) => stopped(
            failure.exit_code(),
            format!(
                "The run stopped because {failure}.\nThe next run checks the new server, and starts again from the \
                 first row of {root_table}."
            ),
        ),
        (Err(Interruption::Failed(failure @ Failure::Refused(_))), None) => {
            (EventKind::Stopped, RunState::Failed, failure.exit_code(), Some(format!("{failure}\n{data_state}.")))
        }
        (Err(Interruption::Failed(failure)), None) => {
            failed(&failure, &format!("{data_state}. {resume_advice} to resume, once you have fixed the cause."))
        }
    };
    let roots = format!("{} of {root_table}", pluralize(progress.roots_moved, "row"));
    let mut done = match progress.rows.saturating_sub(progress.roots_moved) {
        0 => format!("Done: {roots}"),
        related => {
            format!("Done: {} ({roots} and {})", pluralize(progress.rows, "row"), pluralize(related, "related row"))
        }
    };
    if progress.roots_held > 0 {
        done += &format!(", with {} of {root_table} skipped", pluralize(progress.roots_held, "row"));
    }
    let message = reason.clone().unwrap_or(done);
    if state == RunState::Failed {
        tracing::error!("{}", message.lines().next().unwrap_or_default())
    } else {
        tracing::info!("{message}")
    }
    signals.events.borrow_mut().push((kind, message));
    RunEnd { state, reason, exit_code, interrupted }
}
