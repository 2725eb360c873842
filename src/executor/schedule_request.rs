//! Builds the run request that a schedule submits.

use crate::config::Mode;
use crate::store::runs::RunRequest;
use crate::store::{Origin, RunOptions};

/// The name that is recorded as the requester of scheduled runs and the author of scheduled plans.
pub const REQUESTER: &str = "schedule";

pub fn request(mode: Mode, key: String) -> RunRequest {
    let (origin, requested_by, options) = (Origin::Schedule, REQUESTER.to_owned(), RunOptions::default());
    RunRequest { mode, origin, requested_by, options, plan_id: None, request_key: Some(key) }
}
