//! Starts the runs that are queued in the tracking tables, resumes interrupted runs, and triggers schedules.
//!
//! Any number of executors may share the tracking tables. A unique key, a conditional update or the job's lock ensures
//! that no two of them do the same work.

mod main_loop;
mod planner;
mod queue;
mod reviews;
mod run_threads;
mod schedule_request;
mod schedules;
mod timing;
mod watchdog;

pub use main_loop::serve;
pub use run_threads::{JobLogger, STACK_BYTES};
