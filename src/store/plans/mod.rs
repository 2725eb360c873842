//! Plans, their reviews, and the rules that ask for them.

mod amend;
mod basis;
mod building;
mod gate;
mod plan;
mod reading;
mod review;
mod rules;
mod usage;

pub use basis::Basis;
pub use building::{Builder, Built, Proposal};
pub(super) use gate::Wish;
pub use plan::{Approval, Plan, PlanId, PlanState, PlanTable};
pub use reading::PlanFilter;
pub use review::{Objection, Remark, RemarkKind};
pub use rules::{Demand, Rule};
pub use usage::Usage;
