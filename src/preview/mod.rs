//! Previews what a run would move. It finds rows with the same code as a run, but takes no locks and writes nothing.

mod existing_copies;
mod join_counts;
mod plan_stats;
mod report;
mod row_stats;
mod setup;
mod shared_counts;
mod simulate;
mod statements;

pub use existing_copies::CopyCheck;
pub use plan_stats::{FamilySize, PlanStats, plan_stats};
pub use report::{Preview, PreviewRequest, Resumption, SkipReason, TablePreview};
pub use setup::preview;
pub use shared_counts::SharedRows;
pub use statements::Statement;
