//! Stores plans, their reviews and the recorded review rules. [`crate::plan`] decides what they allow.

mod building;
mod locked;
mod plan;
mod reading;
mod reviews;
mod roots;
mod rules;
mod uncopied;
mod usage;

pub use building::{BuildResult, Builder, Proposal};
pub use locked::LockedPlan;
pub use plan::{Approval, Basis, GROWTH_ALLOWED_PERCENT, Plan, PlanState, PlanTable};
pub use reading::PlanFilter;
pub use reviews::{ReviewAction, ReviewEntry};
pub use rules::{RuleEntry, RuleScope, RuleTerms};
pub use uncopied::UncopiedRows;
pub use usage::Usage;
