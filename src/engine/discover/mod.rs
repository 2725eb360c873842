//! Finds what a batch moves: it scans for root rows, and follows the job's relations from them.

mod direction;
mod finder;
mod ordering;
mod root_feed;
mod root_filter;
mod row_graph;
pub mod scan;
mod skip_cause;
mod split;
mod walk;

pub use direction::{Archiving, Direction};
pub use finder::{MAX_BATCH_ROWS, RowFinder};
pub use ordering::{Discovery, OrderedRows, RefusedRow, StuckRow};
pub use root_feed::{Feed, Page, RETRY_BATCH_ROOTS, RootSource};
pub use root_filter::RootFilter;
pub use skip_cause::SkipCause;
pub use split::{PendingRoots, Splitter};
pub use walk::{Walk, WalkOptions};
