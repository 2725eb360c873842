//! The ways in which a batch, a run or a request can fail.

mod batch;
mod failure;

pub use batch::{BatchError, ServerName, SkippedRoot, unless_absent};
pub use failure::{Failure, Refusal};
