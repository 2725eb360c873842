//! The steps of one batch. `attempt` lists them in order, and [`crate::archive::BatchWriter`] copies and verifies.

mod attempt;
mod delete;
mod guards;
mod pipeline;
mod plan_limits;
mod recent_copies;
mod required_copies;
mod schema_watch;
mod verified;

pub use attempt::{Batch, BatchOutcome, BatchRunner};
pub use guards::Guards;
pub use plan_limits::PlanLimits;
pub use schema_watch::{AcceptedTriggers, SchemaWatch};
