//! Describes a run's state for the dashboard: what is happening, why, and what to do about it.

use super::filters::format_duration;
use crate::config::Mode;
use crate::mysql::Endpoint;
use crate::store::{RequestedState, Run, RunState, UtcTime};
use crate::wording::pluralize;

/// The colour of a badge or a message. Red is for deletion and failure only.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Plain,
    Active,
    Good,
    Warn,
    Bad,
}

/// How long a run may wait for an executor before the page suggests what to check.
const LONG_QUEUE_WAIT: jiff::SignedDuration = jiff::SignedDuration::from_secs(5);

pub struct Status {
    pub label: &'static str,
    pub tone: Tone,
    pub headline: String,
    /// What state the data is in, and what to do.
    pub advice: String,
}

impl Run {
    pub(super) fn status(&self) -> Status {
        // In a reason with several lines, the lines after the first replace the default advice.
        let status = |label, tone, text: &str, advice: &str| {
            let (headline, advice) = text.split_once('\n').unwrap_or((text, advice));
            Status { label, tone, headline: headline.to_owned(), advice: advice.to_owned() }
        };
        let or_reason = |fallback| self.reason.as_deref().unwrap_or(fallback);
        match (self.state, self.wanted) {
            _ if self.is_stale() => {
                let silence = format_duration(self.heartbeat_age_ms.unwrap_or(0).cast_unsigned());
                status("Unresponsive", Tone::Warn, &format!("No heartbeat for {silence}"), UNRESPONSIVE_ADVICE)
            }
            (RunState::Queued, RequestedState::Pause) => status("Queued", Tone::Plain, "The run will start paused", ""),
            (RunState::Queued, _) => {
                let is_late =
                    self.reason.is_none() && jiff::Timestamp::now().duration_since(self.created_at.0) > LONG_QUEUE_WAIT;
                status(
                    "Queued",
                    Tone::Plain,
                    or_reason("Waiting for an executor"),
                    if is_late { LONG_QUEUED_ADVICE } else { "" },
                )
            }
            (RunState::Running | RunState::Paused, RequestedState::Stop) => {
                status("Stopping", Tone::Active, "Finishing the current batch", "")
            }
            (RunState::Running, RequestedState::Pause) => {
                status("Pausing", Tone::Active, "Finishing the current batch", "")
            }
            (RunState::Running, RequestedState::Run) => match self.waits_for() {
                Some(reason) => status("Waiting", Tone::Warn, reason, ""),
                None => status("Running", Tone::Active, or_reason(activity(self.mode)), ""),
            },
            (RunState::Paused, _) => status("Paused", Tone::Warn, or_reason("Paused on request"), PAUSED_ADVICE),
            (RunState::Stopped | RunState::Failed, _) if self.interrupted => status(
                "Interrupted",
                Tone::Warn,
                or_reason("The process exited before the run finished"),
                UNFINISHED_ADVICE,
            ),
            (RunState::Stopped, _) => {
                status("Stopped", Tone::Plain, or_reason("Stopped before it finished"), UNFINISHED_ADVICE)
            }
            (RunState::Failed, _) => status("Failed", Tone::Bad, or_reason("No reason was recorded"), FAILED_ADVICE),
            (RunState::Done, _) if self.is_incomplete() => {
                status("Incomplete", Tone::Warn, or_reason(""), INCOMPLETE_ADVICE)
            }
            (RunState::Done, _) if self.mode == Mode::Restore && self.progress.rows == 0 => {
                status("Nothing to do", Tone::Plain, "All of these rows have already been restored", "")
            }
            (RunState::Done, _) => status("Done", Tone::Good, &self.outcome(), ""),
        }
    }

    /// Returns the run's source if its address or schema differs from `own`.
    pub(super) fn other_source(&self, own: &Endpoint) -> Option<&str> {
        self.binding.source.as_deref().filter(|_| !self.binding.is_at(own))
    }

    /// The root table's name in backticks, for the `prose` filter. A run records its tables only once it has started.
    pub(super) fn root_table_label(&self) -> String {
        self.progress.tables.first().map_or("the job's table".to_owned(), |root| format!("`{}`", root.table))
    }

    /// The percentage that is done, once the roots have been counted.
    pub(super) fn percent(&self) -> Option<u64> {
        match self.progress.roots_total {
            _ if self.state == RunState::Done => Some(100),
            total => Some((100 * self.progress.roots_done).checked_div(total?)?.min(99)),
        }
    }

    /// Whether the run is making progress, so that its rate and time left are meaningful.
    pub(super) fn is_progressing(&self) -> bool {
        self.state == RunState::Running && !self.is_stale() && self.waits_for().is_none()
    }

    /// The elapsed time of a run that has not ended. `progress.elapsed_ms` is updated only after each batch.
    pub(super) fn elapsed_ms(&self) -> u64 {
        let since = |start: UtcTime| jiff::Timestamp::now().duration_since(start.0).as_millis().try_into().unwrap_or(0);
        self.started_at.map_or(0, since).max(self.progress.elapsed_ms)
    }

    fn outcome(&self) -> String {
        let progress = &self.progress;
        let root_table = progress.tables.first().map_or("the job's table", |root| &root.table);
        let skipped = format!("skipped {} of {root_table}", pluralize(progress.roots_held, "row"));
        let verb = match self.mode {
            _ if progress.rows == 0 && progress.roots_held > 0 => return format!("Moved no rows, and {skipped}"),
            _ if progress.rows == 0 => return "No rows matched the filter".to_owned(),
            mode => mode.past_tense(),
        };
        let tables = progress.tables.iter().filter(|table| table.copied + table.found + table.deleted > 0).count();
        let moved = format!("{verb} {} in {}", pluralize(progress.rows, "row"), pluralize(tables as u64, "table"));
        if progress.roots_held > 0 { format!("{moved}, and {skipped}") } else { moved }
    }
}

fn activity(mode: Mode) -> &'static str {
    match mode {
        Mode::Archive => "Copying, verifying and deleting",
        Mode::CopyOnly => "Copying and verifying",
        Mode::Purge => "Deleting without a copy",
        Mode::Restore => "Moving rows back to the source",
    }
}

const UNRESPONSIVE_ADVICE: &str = "The run's process has hung, died or lost its connection. \
    The source rolls back any open batch, and the next run recovers it. \
    If this run still holds the job's lock, an admin can clear it on the Locks page.";
const LONG_QUEUED_ADVICE: &str = "An executor starts a queued run as soon as the job has no other active run. \
    If this run does not start, check that `rowferry serve` is running without `--no-executor`.";
const PAUSED_ADVICE: &str = "No transaction is open and no row is locked while the run is paused.";
const UNFINISHED_ADVICE: &str = "Each row was moved together with all its related rows, or not at all. \
    The next run resumes where this one stopped.";
const INCOMPLETE_ADVICE: &str = "Anything that was not restored is unchanged in the archive. \
    Fix the causes listed below, then restore the same rows again.";
const FAILED_ADVICE: &str = "Completed batches are not undone. \
    Each row was moved together with all its related rows, or not at all. \
    Fix the cause and run the job again. It resumes where this run stopped.";
