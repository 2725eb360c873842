//! Named server locks (`GET_LOCK`): one for the job on the destination, and one for its root table on the source. The
//! server releases them when their process dies.
//!
//! Each connection of a run also holds a lock that is named after the run's token and the connection's slot. This lets
//! `unlock` find all of them, and lets a worker that reconnects find its previous connection.

mod holder;
mod names;

pub use holder::{LockHolder, clear, holder};
pub use names::{Lock, LockNames, MAX_WORKERS, Slot};
