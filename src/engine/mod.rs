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
mod digested;
mod dispatch;
mod ending;
mod failure;
mod family;
mod feed;
mod find;
mod gate;
mod inherit;
mod joins;
mod keeper;
mod key_probe;
mod launch;
mod leftover;
mod lineage;
mod listing;
mod member;
mod opening;
mod outdated;
mod pass;
mod preview;
mod pulls;
mod recent_copies;
mod recover;
mod rehearsal;
mod relay;
mod required_copies;
mod restore;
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
mod trail;
mod tree;
mod twins;
mod unfinished;
mod verify;
mod versions;
mod walk;
mod watch;
mod worker;

pub use allowance::LEEWAY_PERCENT;
pub use appraisal::{FamilySize, appraise};
pub use audit::{Audit, Damage, audit, audit_all};
pub use control::{Control, Status, Turn};
pub use failure::Failure;
pub use family::{Family, FamilyTable, Place, family};
pub use find::{Whereabouts, find, find_in};
pub use key_probe::KeyProbe;
pub use launch::{Launch, Outcome, run};
pub use preview::{HeldReason, Preview, PreviewRequest, Resumption, TablePreview, preview};
pub use pulls::Pull;
pub use restore::other_source;
use setback::{Hold, Setback};
pub use statements::Statement;

/// Why work ended early: a failure, or `None` where the run was told to stop.
type Halt = Option<Failure>;
