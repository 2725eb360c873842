//! Pausing, resuming, stopping and pacing a run, whichever process works on it.

use std::fmt::Display;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::store::locks::MOST_WORKERS;
use crate::store::{EventKind, Pace, Run, RunId, Wanted};
use crate::web::{App, Problem, Visitor};

pub async fn request(app: &App, visitor: &Visitor, id: RunId, wanted: Wanted) -> Result<Run, Problem> {
    let verb = if wanted == Wanted::Run { "resume".to_owned() } else { wanted.to_string() };
    let run = app.run(id).await?;
    let is_repeat = run.wanted == wanted && (wanted == Wanted::Stop || !run.state.has_ended());
    if !is_repeat {
        if !app.store.request(id, wanted).await? {
            return Err(too_late(&app.run(id).await?));
        }
        record(app, visitor, &run, &verb, &format!("asked it to {verb}")).await?;
    }
    if wanted == Wanted::Stop {
        app.store.withdraw(id, &format!("Stopped by {} before it started", visitor.user.name)).await?;
    }
    app.run(id).await
}

/// Replaces the run's changes of pace. What is left out goes back to the job's own setting.
pub async fn set_pace(app: &App, visitor: &Visitor, id: RunId, pace: Pace) -> Result<Run, Problem> {
    let changes = [
        checked("batch_size", pace.batch_size, 1..=1_000_000)?,
        checked("sleep_seconds", pace.sleep_seconds, 0.0..=86_400.0)?,
        checked("max_rows_per_second", pace.max_rows_per_second, 1..=1_000_000_000)?,
        checked("workers", pace.workers, 1..=MOST_WORKERS)?,
    ];
    let run = app.run(id).await?;
    if !app.store.request_pace(id, &pace).await? {
        return Err(too_late(&app.run(id).await?));
    }
    let deed = match changes.into_iter().flatten().join(", ") {
        none if none.is_empty() => "set the pace back to the job's own".to_owned(),
        changes => format!("set {changes}"),
    };
    record(app, visitor, &run, "pace", &deed).await?;
    app.run(id).await
}

/// The setting in words, if it is given.
fn checked<T>(name: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<Option<String>, Problem>
where
    T: PartialOrd + Display,
{
    match value {
        Some(value) if !range.contains(&value) => {
            Err(Problem::invalid(format!("`{name}` is {value}: give {} to {}", range.start(), range.end())))
        }
        value => Ok(value.map(|value| format!("{name} to {value}"))),
    }
}

fn too_late(run: &Run) -> Problem {
    let state = if run.state.has_ended() { "has ended" } else { "is stopping" };
    Problem::conflict(format!("run {} {state}: to carry on, run the job again", run.id))
}

async fn record(app: &App, visitor: &Visitor, run: &Run, action: &str, deed: &str) -> Result<(), Problem> {
    app.store.log_action(&visitor.actor(), &format!("run.{action}"), &format!("run {}", run.id), deed).await?;
    Ok(app.store.add_event(run.job_id, run.id, EventKind::Requested, &format!("{} {deed}", visitor.user.name)).await?)
}
