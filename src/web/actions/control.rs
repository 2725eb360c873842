//! Pauses, resumes or stops a run, or changes its speed limits, whichever process executes it.

use std::fmt::Display;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::locks::MAX_WORKERS;
use crate::store::{EventKind, Pace, RequestedState, Run, RunId};
use crate::web::{App, Authentication, Problem};

pub async fn request(app: &App, auth: &Authentication, id: RunId, wanted: RequestedState) -> Result<Run, Problem> {
    let verb = if wanted == RequestedState::Run { "resume".to_owned() } else { wanted.to_string() };
    let run = app.run(id).await?;
    let is_repeat = run.wanted == wanted && (wanted == RequestedState::Stop || !run.state.has_ended());
    if !is_repeat {
        if !app.store.control().request(id, wanted).await? {
            return Err(already_ending(&app.run(id).await?));
        }
        record(app, auth, &run, &verb, &format!("asked the run to {verb}")).await?;
    }
    if wanted == RequestedState::Stop {
        app.store.control().withdraw(id, &format!("Stopped by {} before it started", auth.user.name)).await?;
    }
    app.run(id).await
}

/// Replaces the run's speed limits. A limit that is left out reverts to the job's setting.
pub async fn set_pace(app: &App, auth: &Authentication, id: RunId, pace: Pace) -> Result<Run, Problem> {
    let changes = [
        check_range("batch_size", pace.batch_size, 1..=1_000_000)?,
        check_range("sleep_seconds", pace.sleep_seconds, 0.0..=86_400.0)?,
        check_range("max_rows_per_second", pace.max_rows_per_second, 1..=1_000_000_000)?,
        check_range("workers", pace.workers, 1..=MAX_WORKERS)?,
    ];
    let run = app.run(id).await?;
    if !app.store.control().request_pace(id, &pace).await? {
        return Err(already_ending(&app.run(id).await?));
    }
    let description = match changes.into_iter().flatten().join(", ") {
        none if none.is_empty() => "reset the speed limits to the job's settings".to_owned(),
        changes => format!("set {changes}"),
    };
    record(app, auth, &run, "pace", &description).await?;
    app.run(id).await
}

/// Checks that a setting is in range, and describes it for the audit log. Returns `None` if it is not set.
fn check_range<T>(name: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<Option<String>, Problem>
where
    T: PartialOrd + Display,
{
    match value {
        Some(value) if !range.contains(&value) => {
            Err(Problem::invalid(format!("`{name}` is {value}, but must be from {} to {}", range.start(), range.end())))
        }
        value => Ok(value.map(|value| format!("{name} to {value}"))),
    }
}

fn already_ending(run: &Run) -> Problem {
    let state = if run.state.has_ended() { "has ended" } else { "is stopping" };
    Problem::conflict(format!("run {} {state}, so it cannot be changed. To resume the work, run the job again", run.id))
}

async fn record(app: &App, auth: &Authentication, run: &Run, action: &str, description: &str) -> Result<(), Problem> {
    app.store.audit_log().add(&auth.actor(), &format!("run.{action}"), &format!("run {}", run.id), description).await?;
    Ok(app
        .store
        .events()
        .add(run.job_id, run.id, EventKind::Requested, &format!("{} {description}", auth.user.name))
        .await?)
}
