//! Runs: their rows in `rowferry_run`, the queue, requests to pause or stop, events and schedules.

mod control;
mod events;
mod jobs;
mod lifecycle;
mod progress;
mod queue;
mod reading;
mod run;
mod schedules;
mod throughput;
mod totals;

pub(super) use control::{stop_runs_of_plan, withdraw};
pub use events::{Event, EventKind, Scope};
pub use lifecycle::RunEnd;
pub use progress::{Note, Progress, TableProgress};
pub(super) use queue::enqueue;
pub use queue::{LEASE_SECONDS, RunRequest};
pub use reading::RunFilter;
pub(super) use reading::of_plan;
pub use run::{Delay, Pace, RequestedState, RestoreSelection, Run, RunOptions, RunState};
pub use schedules::ScheduleTrigger;
pub use throughput::Throughput;
pub use totals::RunTotals;
