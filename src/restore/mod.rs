//! Moves archived rows back to the source.
//!
//! A restore is an archive run with the two servers swapped, so it uses the engine's batch loop. This module supplies
//! what differs: which rows are restored, and the checks that they must pass before any is written.

mod direction;
mod displaced_children;
mod former_relations;
mod integrity;
mod missing_roots;
mod obstacles;
mod other_jobs;
mod selection;
mod shared_rows;
mod unrestorable_values;

pub use direction::direction_for;
pub use selection::{RestoreTarget, find_target};
