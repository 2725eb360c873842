//! Determines what happened to a batch that a crash or a failed attempt left unfinished.
//!
//! `decision` has the rules, as pure functions. `recover` gathers the facts for them from both servers, and acts on the
//! result. `abandon` closes a batch that the current run cannot continue.

mod abandon;
mod decision;
mod recover;

pub use abandon::abandon;
pub use decision::DeleteStatus;
pub use recover::{Recovery, drop_batch, recover, remove_own_copies, root_keys};
