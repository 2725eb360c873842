//! All SQL on the tracking tables. This module makes no review decisions, and never connects to the source.
//!
//! [`Store`] is the connection pool. Its statements are grouped by subject, as in `store.runs().get(id)`.

pub mod accounts;
pub mod audit_log;
pub mod ledger;
pub mod migrate;
pub mod plans;
pub mod runs;
pub mod sources;
pub mod validations;

mod binding;
mod column_types;
mod ids;
mod old_records;
mod origin;
mod page;
mod pool;
mod utc_time;

pub use audit_log::Actor;
pub use binding::{Binding, JobOnSource};
pub use column_types::Json;
pub use ids::{BatchId, JobId, PassId, PlanId, RunId};
pub use ledger::{BatchState, BatchTable, Ledger, SkippedRow};
pub use origin::Origin;
pub use page::{Page, PageRequest};
pub use pool::Store;
pub use runs::{
    Delay, EventKind, Note, Pace, Progress, RequestedState, RestoreSelection, Run, RunOptions, RunState, TableProgress,
};
pub use utc_time::UtcTime;
