//! The steps of one batch. `attempt` lists them in order, and [`crate::archive::BatchWriter`] copies and verifies.

mod attempt;
mod commit;
mod delete;
mod guards;
mod lost_writes;
mod pipeline;
mod plan_limits;
mod required_copies;
mod schema_watch;

pub use attempt::{Batch, BatchOutcome, BatchRunner};
pub use guards::Guards;
pub use plan_limits::PlanLimits;
pub use schema_watch::{AcceptedTriggers, SchemaWatch};
