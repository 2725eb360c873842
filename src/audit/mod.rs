//! Reads the archive again, and compares it with the checksums that each batch recorded.

mod batches;
mod jobs;
mod removals;
mod report;

pub use jobs::{audit, audit_all};
pub use report::{Audit, Damage};
