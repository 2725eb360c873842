//! Runs a job: one loop for `archive`, `copy-only`, `purge` and `restore`.
//!
//! A run ([`run`]) works on a pass (`pass`), whose workers (`worker`) each see batches through (`batch`).
//! Nothing here is `Send`: a run lives on one thread, where its workers take turns while they wait for the servers.

mod allowance;
mod appraisal;
mod audit;
mod batch;
mod claims;
mod comparison;
mod conflict;
mod control;
mod copy;
mod delete;
mod dispatch;
mod failure;
mod family;
mod feed;
mod find;
mod gate;
mod inherit;
mod joins;
mod keeper;
mod launch;
mod leftover;
mod lineage;
mod member;
mod opening;
mod pass;
mod preview;
mod pulls;
mod recover;
mod rehearsal;
mod relay;
mod retouch;
mod retry;
mod returning;
mod route;
mod scan;
mod selection;
mod session;
mod setback;
mod shape;
mod statements;
mod survey;
mod tracker;
mod tree;
mod twins;
mod unfinished;
mod verify;
mod walk;
mod watch;
mod worker;

pub use allowance::LEEWAY_PERCENT;
pub use appraisal::{FamilySize, appraise};
pub use audit::{Audit, Damage, audit};
pub use control::{Control, Status};
pub use failure::Failure;
pub use family::{Family, FamilyTable, Place, family};
pub use find::{Whereabouts, find, find_in};
pub use launch::{Launch, Outcome, run};
pub use preview::{HeldReason, Preview, PreviewRequest, TablePreview, preview};
pub use pulls::Pull;
use setback::{Hold, Setback};
pub use statements::Statement;

/// Why work ended early: a failure, or `None` where the run was told to stop.
type Halt = Option<Failure>;
