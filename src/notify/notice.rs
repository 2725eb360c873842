use std::fmt;

use crate::config::{Mode, Occasion};
use crate::store::{Progress, Run, RunId, RunState};
use crate::wording::with_noun;

/// What a notification says: names from the config, counts and fixed words. A run's own reason for failing can name a
/// row's key, so it stays behind the link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub occasion: Occasion,
    text: String,
    /// For the log lines about its delivery.
    pub(super) job: String,
    pub(super) run: Option<RunId>,
    /// The dashboard's page about it.
    path: Option<String>,
}

impl Notice {
    pub fn run_ended(
        id: RunId,
        (job, mode): (&str, Mode),
        (state, exit_code): (RunState, u8),
        progress: &Progress,
    ) -> Self {
        let (occasion, how) = match state {
            RunState::Done if exit_code == Run::INCOMPLETE => {
                (Occasion::RunFailed, "has left something that was asked for".to_owned())
            }
            RunState::Done => (Occasion::RunEnded, "is done".to_owned()),
            RunState::Failed => (Occasion::RunFailed, format!("failed: {}", cause(exit_code))),
            _ => (Occasion::RunEnded, "stopped before the end".to_owned()),
        };
        let rows = with_noun(progress.rows, "row");
        let [moved, held] = [progress.roots_moved, progress.roots_held].map(|roots| with_noun(roots, "root"));
        let counts = format!("It took {rows} of {moved}, and held {held} back.");
        Self::about_run(occasion, job, Some(id), format!("Run {id} ({mode} of {job}) {how}. {counts}"))
    }

    /// A run in a terminal has no id until it has started.
    pub fn run_refused(id: Option<RunId>, (job, mode): (&str, Mode), exit_code: u8) -> Self {
        let run = id.map_or_else(|| "A run".to_owned(), |id| format!("Run {id}"));
        Self::about_run(
            Occasion::RunFailed,
            job,
            id,
            format!("{run} ({mode} of {job}) failed to start: {}.", cause(exit_code)),
        )
    }

    pub fn run_died(run: &Run) -> Self {
        let Run { id, mode, job, .. } = run;
        let text = format!(
            "Run {id} ({mode} of {job}) failed: its process ended without notice. The same command resumes it."
        );
        Self::about_run(Occasion::RunFailed, job, Some(*id), text)
    }

    pub fn stale_lock(run: &Run) -> Self {
        let Run { id, mode, job, .. } = run;
        let (host, seconds) = (run.host.as_deref().unwrap_or("?"), run.heartbeat_age_ms.unwrap_or(0) / 1000);
        let text = format!(
            "Stale lock: run {id} ({mode} of {job}, on {host}) has given no sign of life for {seconds} s. \
             The job cannot run until it is unlocked."
        );
        Self::about_run(Occasion::StaleLock, job, Some(*id), text)
    }

    pub fn plan_awaits_review(id: i64, (job, mode): (&str, Mode), rows: u64) -> Self {
        Self::about_plan(job, id, format!("Plan {id} ({mode} of {job}, {}) awaits review.", with_noun(rows, "row")))
    }

    pub fn plan_fails_checks(id: i64, (job, mode): (&str, Mode)) -> Self {
        Self::about_plan(
            job,
            id,
            format!("Plan {id} ({mode} of {job}), which the schedule proposed, fails its checks."),
        )
    }

    pub fn plan_not_built(id: i64, (job, mode): (&str, Mode)) -> Self {
        Self::about_plan(
            job,
            id,
            format!("Plan {id} ({mode} of {job}), which the schedule proposed, could not be built."),
        )
    }

    /// Slack's format. It reads `<…>` as a link or a mention, so those signs are escaped.
    pub(super) fn body(&self, public_url: Option<&str>) -> String {
        let text = self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let link = public_url.zip(self.path.as_deref()).map(|(site, path)| format!(" <{site}{path}>"));
        serde_json::json!({ "text": format!("Rowferry: {text}{}", link.unwrap_or_default()) }).to_string()
    }

    fn about_plan(job: &str, id: i64, text: String) -> Self {
        Self {
            occasion: Occasion::PlanAwaitsReview,
            text,
            job: job.to_owned(),
            run: None,
            path: Some(format!("/plans/{id}")),
        }
    }

    fn about_run(occasion: Occasion, job: &str, id: Option<RunId>, text: String) -> Self {
        Self { occasion, text, job: job.to_owned(), run: id, path: id.map(|id| format!("/runs/{id}")) }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn cause(exit_code: u8) -> &'static str {
    match exit_code {
        3 => "a check failed, or an approval is missing",
        4 => "the job is locked",
        5 => "a copy differs from its source, is missing, or conflicts with an archived row",
        _ => "its log has the error",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_jobs_name_stays_text() {
        let body =
            Notice::plan_awaits_review(7, ("<!channel> & co", Mode::Purge), 12).body(Some("https://example.com"));
        let expected = "Rowferry: Plan 7 (purge of &lt;!channel&gt; &amp; co, 12 rows) awaits review. <https://example.com/plans/7>";
        assert_eq!(body, serde_json::json!({ "text": expected }).to_string());
    }
}
