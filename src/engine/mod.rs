//! Moves rows in batches. One loop serves `archive`, `copy-only`, `purge` and `restore`.
//!
//! - [`discover`] scans for the root rows, and follows the job's relations from them.
//! - `recovery` works out what became of a batch that an earlier attempt left unfinished.
//! - `batch` has the steps of one batch: lock, copy, verify, delete.
//! - [`run`] starts a run, hands its batches to workers, retries them, and records the progress.
//!
//! Nothing here is `Send`. A run stays on one thread, and its workers take turns while they wait for the servers.
//!
//! The code uses a few short words. A *root* is a row of the job's root table, and its *family* is that row with all
//! its related rows. A *pass* is what users know as a scan: one trip through the root table, with one cutoff time. The
//! *ledger* is the batch history in the tracking tables.

pub mod connections;

pub mod discover;

mod recovery;

mod batch;

pub mod run;
