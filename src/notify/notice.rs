use std::fmt;

use crate::config::{Mode, WebhookEvent};
use crate::exit_code::ExitCode;
use crate::store::{PlanId, Progress, Run, RunId, RunState};
use crate::wording::pluralize;

/// The content of a notification. It contains only names from the config, counts and fixed text. A run's error message
/// can contain a row's key, so it is only shown on the linked page.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub occasion: WebhookEvent,
    text: String,
    /// The job and the run are added to the log lines about the delivery.
    pub(super) job: String,
    pub(super) run: Option<RunId>,
    /// The path of the dashboard page that the notification links to.
    path: Option<String>,
}

impl Notice {
    pub fn run_ended(
        id: RunId,
        job: &str,
        mode: Mode,
        state: RunState,
        exit_code: ExitCode,
        progress: &Progress,
    ) -> Self {
        let (occasion, how) = match state {
            RunState::Done if exit_code == ExitCode::Incomplete => {
                (WebhookEvent::RunFailed, "finished, but did not restore everything that was requested".to_owned())
            }
            RunState::Done => (WebhookEvent::RunEnded, "is done".to_owned()),
            RunState::Failed => (WebhookEvent::RunFailed, format!("failed: {}", cause(exit_code))),
            _ => (WebhookEvent::RunEnded, "was stopped before it finished".to_owned()),
        };
        // The root table is the first table in copy order.
        let table = progress.tables.first().map_or("the job's table", |first| &first.table);
        let [moved, skipped, total] =
            [progress.roots_moved, progress.roots_held, progress.rows].map(|count| pluralize(count, "row"));
        let counts =
            format!("It processed {moved} of {table} ({total} including related rows), and skipped {skipped}.");
        Self::about_run(occasion, job, Some(id), format!("Run {id} ({mode} of {job}) {how}. {counts}"))
    }

    /// `id` is `None` for a run from a terminal, which has no id until it has started.
    pub fn run_refused(id: Option<RunId>, job: &str, mode: Mode, exit_code: ExitCode) -> Self {
        let run = id.map_or_else(|| "A run".to_owned(), |id| format!("Run {id}"));
        Self::about_run(
            WebhookEvent::RunFailed,
            job,
            id,
            format!("{run} ({mode} of {job}) failed to start: {}.", cause(exit_code)),
        )
    }

    pub fn run_died(run: &Run) -> Self {
        let Run { id, mode, job, .. } = run;
        let text = format!(
            "Run {id} ({mode} of {job}) failed: its process ended unexpectedly. Run the same command to resume it."
        );
        Self::about_run(WebhookEvent::RunFailed, job, Some(*id), text)
    }

    pub fn stale_lock(run: &Run) -> Self {
        let Run { id, mode, job, .. } = run;
        let (host, seconds) = (run.host.as_deref().unwrap_or("?"), run.heartbeat_age_ms.unwrap_or(0) / 1000);
        let text = format!(
            "Stale lock: run {id} ({mode} of {job}, on {host}) has not written a heartbeat for {seconds} s. The job \
             cannot run until its lock is cleared."
        );
        Self::about_run(WebhookEvent::StaleLock, job, Some(*id), text)
    }

    pub fn plan_awaits_review(id: PlanId, job: &str, mode: Mode, rows: u64) -> Self {
        Self::about_plan(job, id, format!("Plan {id} ({mode} of {job}, {}) awaits review.", pluralize(rows, "row")))
    }

    pub fn plan_fails_checks(id: PlanId, job: &str, mode: Mode) -> Self {
        Self::about_plan(
            job,
            id,
            format!("Plan {id} ({mode} of {job}), which the schedule proposed, failed validation."),
        )
    }

    pub fn plan_not_built(id: PlanId, job: &str, mode: Mode) -> Self {
        Self::about_plan(
            job,
            id,
            format!("Plan {id} ({mode} of {job}), which the schedule proposed, could not be built."),
        )
    }

    /// Returns the request body in Slack's format. Slack treats `<…>` as a link or a mention, so those characters are
    /// escaped.
    pub(super) fn body(&self, public_url: Option<&str>) -> String {
        let text = self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let link = public_url.zip(self.path.as_deref()).map(|(site, path)| format!(" <{site}{path}>"));
        serde_json::json!({ "text": format!("Rowferry: {text}{}", link.unwrap_or_default()) }).to_string()
    }

    fn about_plan(job: &str, id: PlanId, text: String) -> Self {
        Self {
            occasion: WebhookEvent::PlanAwaitsReview,
            text,
            job: job.to_owned(),
            run: None,
            path: Some(format!("/plans/{id}")),
        }
    }

    fn about_run(occasion: WebhookEvent, job: &str, id: Option<RunId>, text: String) -> Self {
        Self { occasion, text, job: job.to_owned(), run: id, path: id.map(|id| format!("/runs/{id}")) }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn cause(exit_code: ExitCode) -> &'static str {
    match exit_code {
        ExitCode::Check => "a check failed, or an approval is missing",
        ExitCode::Locked => "the job is locked",
        ExitCode::Verification => "a copy differs from the original row, is missing, or conflicts with an archived row",
        _ => "see the run's log for the error",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_jobs_name_stays_text() {
        let body =
            Notice::plan_awaits_review(PlanId(7), "<!channel> & co", Mode::Purge, 12).body(Some("https://example.com"));
        let expected = "Rowferry: Plan 7 (purge of &lt;!channel&gt; &amp; co, 12 rows) awaits review. <https://example.com/plans/7>";
        assert_eq!(body, serde_json::json!({ "text": expected }).to_string());
    }
}
