//! The ledger: every pass and batch, with the keys and checksums of the rows that it copied.

mod batch;
mod batch_list;
mod history;
mod inventory;
pub mod job_log;
pub mod layouts;
mod moves;
mod pass;
mod root_list;
mod skipped;
mod writer;

pub(super) use batch::parse_tables;
pub use batch::{BatchRecord, BatchState, BatchTable, Copies, KeyPart, Manifest, Timings, archived_by};
pub use batch_list::{Checkpoint, CheckpointFilter};
pub use history::{Entry, History, KEY_LISTS_PER_REQUEST, RootKeyRange, Version};
pub use inventory::CopiedBatch;
pub use moves::Move;
pub(super) use pass::pass_fingerprint;
pub use pass::{Pass, PassKey, is_in_future};
pub use root_list::{ListPart, RootList};
pub use skipped::{SkippedEntry, SkippedRow};
pub use writer::{BatchEnd, Completion, Ledger, Rewrite, UnfinishedBatch};
