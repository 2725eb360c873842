//! Plans, which fix the rows that a run would delete so that people can review them, and the rules that require plans.
//!
//! - `build` counts and lists a plan's rows.
//! - `rules` says how many approvals a run needs, and `review` handles approvals, rejections and comments.
//! - `state` derives a plan's state, and `changes` finds what has made a plan stale.
//! - `gate` enforces the rules for every run, however it was requested.

mod build;
mod changes;
mod contents;
mod details;
mod estimate;
mod gate;
mod lookup;
mod record;
mod refresh;
mod review;
mod rules;
mod state;

pub use build::{build, propose};
pub use changes::config_change;
pub use contents::{Contents, Definition};
pub use details::PlanDetails;
pub use estimate::Estimate;
pub use gate::{admit, admit_on, allow_start};
pub use lookup::{KeyLookup, look_up};
pub use record::Record;
pub use refresh::{RefreshDepth, mark_stale, pending, recount_approvals, refresh};
pub use review::{ReviewError, review};
pub use rules::{Requirement, Rule, lift_rule, plan_requirement, record_rules, recorded_rules};
