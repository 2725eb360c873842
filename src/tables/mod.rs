//! A job's tables as the servers have them when a run begins, and the statements that find and delete their rows.

mod delete;
mod discovered_rows;
mod job_table;
pub mod joins;
mod resolved_job;

pub use delete::{Deletion, delete_statement};
pub use discovered_rows::{AbsentRows, DiscoveredRows, Frontier};
pub use job_table::{Described, JobTable, ServerTable, Target, confirm_unchanged, describe};
pub use resolved_job::{ResolvedJob, Step, graph_in_archive, key_placeholder, match_condition};
