//! Everything that decides which rows are moved with a root. Runs and previews share it, so that they agree.

use super::scan::Scanner;
use super::{Direction, RootFilter, RootSource, WalkOptions};
use crate::config::Job;
use crate::error::Failure;
use crate::row::{Lock, Projection, Tuples};
use crate::tables::{AbsentRows, ResolvedJob};

/// The row limit for a batch that has several roots. A batch with one root may have up to `max_family_rows`.
pub const MAX_BATCH_ROWS: usize = 50_000;

pub struct RowFinder {
    pub resolved: ResolvedJob,
    pub direction: Box<dyn Direction>,
    pub filter: RootFilter,
    pub max_family_rows: usize,
    /// The rows that earlier batches would have deleted. It is used where nothing is really deleted, as in `copy-only`
    /// and in a preview.
    pub absent: AbsentRows,
}

impl RowFinder {
    /// `cutoff_time` is the value of `NOW()` in the filter, in microseconds since 1970.
    pub fn new(job: &Job, resolved: ResolvedJob, direction: Box<dyn Direction>, cutoff_time: i64) -> Self {
        let (filter, max_family_rows) =
            (RootFilter::new(direction.filter(), cutoff_time), job.processing.max_family_rows);
        Self { resolved, direction, filter, max_family_rows, absent: AbsentRows::default() }
    }

    /// Returns the roots that were requested by key or by run, or else a scan of the root table that starts after the
    /// checkpoint.
    pub fn roots_after(&self, checkpoint: Option<&str>) -> Result<RootSource<'_>, Failure> {
        let (root, mut after) = (self.resolved.root(), Tuples::default());
        if let Some(checkpoint) = checkpoint {
            root.layout.parse_key(checkpoint, &mut after).map_err(Failure::Other)?;
        }
        let scan = || RootSource::Scan(Scanner::new(&root.from.access, &self.filter, after.last().map(<[u8]>::to_vec)));
        Ok(self.direction.named_roots().unwrap_or_else(scan))
    }

    pub fn walk_options(&self, roots: &Tuples, lock: Lock, projection: Projection) -> WalkOptions<'_> {
        let Self { resolved, filter, absent, .. } = self;
        let max_rows = if roots.len() == 1 { self.max_family_rows } else { MAX_BATCH_ROWS };
        WalkOptions { resolved, filter, lock, projection, max_rows, absent, left_out: None }
    }

    /// Whether every row that a walk finds can be moved without further checks, in table order.
    pub fn is_simple(&self) -> bool {
        !self.resolved.needs_row_links() && !self.direction.checks_destination()
    }
}
