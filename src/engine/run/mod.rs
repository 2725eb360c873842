//! Everything that a run does once it has its locks: setup, heartbeat, dispatching batches, workers, retries and
//! progress.

mod chunk;
mod control;
mod dispatch;
mod ending;
mod goarchive;
mod heartbeat;
mod pass;
mod progress;
mod resume;
mod retry;
mod root_list;
mod setup;
mod spare_session;
mod start;
mod start_gate;
mod worker;

pub use control::{Control, RunPermit, Status};
pub use heartbeat::RunLocks;
pub use retry::RETRY_LIMIT;
pub use start::{Outcome, start};
