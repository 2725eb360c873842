//! A run's state in words: what is happening, why, and what to do about it.

use super::filters::span;
use crate::config::Mode;
use crate::mysql::Endpoint;
use crate::store::{Moment, Run, RunState, Wanted};
use crate::wording::with_noun;

/// Which colour goes with a word. Red is for deletion and failure only.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Plain,
    Active,
    Good,
    Warn,
    Bad,
}

/// How long a run may wait for an executor before that is worth explaining.
const PROMPT_START: jiff::SignedDuration = jiff::SignedDuration::from_secs(5);

pub struct Standing {
    pub word: &'static str,
    pub tone: Tone,
    pub headline: String,
    /// What state the data is in, and what to do.
    pub advice: String,
}

impl Run {
    pub(super) fn standing(&self) -> Standing {
        // A reason of several lines brings its own advice.
        let standing = |word, tone, text: &str, advice: &str| {
            let (headline, advice) = text.split_once('\n').unwrap_or((text, advice));
            Standing { word, tone, headline: headline.to_owned(), advice: advice.to_owned() }
        };
        let or_reason = |fallback| self.reason.as_deref().unwrap_or(fallback);
        match (self.state, self.wanted) {
            _ if self.is_stale() => {
                let silence = span(self.heartbeat_age_ms.unwrap_or(0).cast_unsigned());
                standing("Silent", Tone::Warn, &format!("No heartbeat for {silence}"), SILENT)
            }
            (RunState::Queued, Wanted::Pause) => standing("Queued", Tone::Plain, "It will start paused", ""),
            (RunState::Queued, _) => {
                let is_late =
                    self.reason.is_none() && jiff::Timestamp::now().duration_since(self.created_at.0) > PROMPT_START;
                standing("Queued", Tone::Plain, or_reason("Waiting for an executor"), if is_late { LATE } else { "" })
            }
            (RunState::Running | RunState::Paused, Wanted::Stop) => {
                standing("Stopping", Tone::Active, "Finishing the current batch", "")
            }
            (RunState::Running, Wanted::Pause) => standing("Pausing", Tone::Active, "Finishing the current batch", ""),
            (RunState::Running, Wanted::Run) => match self.waits_for() {
                Some(reason) => standing("Waiting", Tone::Warn, reason, ""),
                None => standing("Running", Tone::Active, or_reason(activity(self.mode)), ""),
            },
            (RunState::Paused, _) => standing("Paused", Tone::Warn, or_reason("Paused on request"), PAUSED),
            (RunState::Stopped | RunState::Failed, _) if self.interrupted => {
                standing("Interrupted", Tone::Warn, or_reason("Its process ended before it did"), UNFINISHED)
            }
            (RunState::Stopped, _) => standing("Stopped", Tone::Plain, or_reason("Stopped before the end"), UNFINISHED),
            (RunState::Failed, _) => standing("Failed", Tone::Bad, or_reason("No reason was recorded"), FAILED),
            (RunState::Done, _) if self.is_incomplete() => {
                standing("Incomplete", Tone::Warn, or_reason(""), INCOMPLETE)
            }
            (RunState::Done, _) if self.mode == Mode::Restore && self.progress.rows == 0 => {
                standing("Nothing to do", Tone::Plain, "These roots have all been restored already", "")
            }
            (RunState::Done, _) => standing("Done", Tone::Good, &self.outcome(), ""),
        }
    }

    /// Its source, if that is at another address than this one, or has another schema.
    pub(super) fn other_source(&self, own: &Endpoint) -> Option<&str> {
        self.binding.source.as_deref().filter(|_| !self.binding.is_at(own))
    }

    /// How much is done, from 0 to 100, once the roots have been counted.
    pub(super) fn percent(&self) -> Option<u64> {
        match self.progress.roots_total {
            _ if self.state == RunState::Done => Some(100),
            total => Some((100 * self.progress.roots_done).checked_div(total?)?.min(99)),
        }
    }

    /// Whether its rate and time left mean anything now.
    pub(super) fn is_moving(&self) -> bool {
        self.state == RunState::Running && !self.is_stale() && self.waits_for().is_none()
    }

    /// For a run that has not ended. Its progress has the time only as of its last batch.
    pub(super) fn elapsed_ms(&self) -> u64 {
        let since = |start: Moment| jiff::Timestamp::now().duration_since(start.0).as_millis().try_into().unwrap_or(0);
        self.started_at.map_or(0, since).max(self.progress.elapsed_ms)
    }

    fn outcome(&self) -> String {
        let progress = &self.progress;
        let held = with_noun(progress.roots_held, "root");
        let verb = match self.mode {
            _ if progress.rows == 0 && progress.roots_held > 0 => return format!("Moved nothing: {held} held back"),
            _ if progress.rows == 0 => return "No rows were eligible".to_owned(),
            mode => mode.done(),
        };
        let tables = progress.tables.iter().filter(|table| table.copied + table.found + table.deleted > 0).count();
        let moved = format!("{verb} {} of {}", with_noun(progress.rows, "row"), with_noun(tables as u64, "table"));
        if progress.roots_held > 0 { format!("{moved}; {held} held back") } else { moved }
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

const SILENT: &str = "Its process is hung, dead or cut off. The source rolls back a batch that is left open, \
    and the next run settles it. If it still holds the job's lock, an admin can clear that.";
const LATE: &str = "An executor takes a run as soon as the job is free. \
    If none does, check that a `rowferry serve` is running without `--no-executor`.";
const PAUSED: &str = "No transaction is open and no row is locked while it waits.";
const UNFINISHED: &str = "Each family has moved whole or not at all, and the next run starts where this one ended.";
const INCOMPLETE: &str = "What was not restored is unchanged in the archive, and the reasons are below. \
    Once a cause is gone, restore the same roots again.";
const FAILED: &str = "Completed batches stand, and each family has moved whole or not at all. \
    Put the cause right and run the job again: it carries on from here.";
