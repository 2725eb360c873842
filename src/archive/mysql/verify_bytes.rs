//! Reads copies back, and compares every byte with what was read from the source. A copy that passes therefore has the
//! SHA-256 that the tracking tables record for its original.

use crate::error::BatchError;
use crate::row::{KeySet, Lock, Projection, Tuples, read_back};
use crate::session::Session;
use crate::tables::JobTable;

/// Rows of one table, as they were read from the source.
pub struct Comparison<'a> {
    job_table: &'a JobTable,
    originals: Tuples,
    keys: KeySet,
}

/// The results so far of comparing each original with its copy.
struct Findings {
    seen: Vec<bool>,
    /// The index of the first row that differs, and the columns in which it does.
    different: Option<(usize, Vec<String>)>,
}

impl<'a> Comparison<'a> {
    pub fn new(job_table: &'a JobTable, originals: Tuples) -> Self {
        Self { keys: originals.iter().map(|row| job_table.layout.key(row)).collect(), job_table, originals }
    }

    pub fn bytes(&self) -> usize {
        self.originals.size()
    }

    /// Runs the comparisons together. For a JSON document, this compares only the text.
    pub async fn run_all(to: &mut Session, comparisons: Vec<Self>) -> Result<(), BatchError> {
        let tables: Vec<_> = comparisons
            .iter()
            .map(|comparison| (&comparison.job_table.target().server_table.access, &*comparison.keys))
            .collect();
        let mut findings: Vec<Findings> = comparisons.iter().map(Self::findings).collect();
        let each = |table: usize, copy: &[u8]| {
            let comparison = &comparisons[table];
            if let Some(index) = comparison.keys.index_of(comparison.job_table.layout.key(copy)) {
                comparison.compare_row(index, copy, &mut findings[table]);
            }
        };
        to.call(async |connection| read_back(connection, &tables, each).await).await?;
        comparisons.iter().zip(findings).try_for_each(|(comparison, findings)| comparison.to_result(findings))
    }

    /// Runs the comparison, including the types of the values inside JSON documents.
    pub async fn with_json_types(self, to: &mut Session) -> Result<(), BatchError> {
        let (access, mut findings) = (&self.job_table.target().server_table.access, self.findings());
        let each = |index, copy: &[u8]| {
            self.compare_row(index, copy, &mut findings);
            Ok(())
        };
        to.each_row(access.by_key(Projection::Rows, Lock::None), &self.keys, each).await?;
        self.to_result(findings)
    }

    fn findings(&self) -> Findings {
        Findings { seen: vec![false; self.originals.len()], different: None }
    }

    fn compare_row(&self, index: usize, copy: &[u8], findings: &mut Findings) {
        let layout = &self.job_table.layout;
        let original = self.originals.get(index);
        findings.seen[index] = true;
        if copy != original {
            findings.different.get_or_insert_with(|| (index, layout.differences(original, copy)));
        }
    }

    fn to_result(&self, findings: Findings) -> Result<(), BatchError> {
        let layout = &self.job_table.layout;
        let (index, problem) = match (findings.different, findings.seen.iter().position(|seen| !seen)) {
            (Some((index, columns)), _) => (index, format!("differs from the original in {}", columns.join(", "))),
            (None, Some(index)) => (index, format!("was not found by its key ({})", layout.key_names().join(", "))),
            (None, None) => return Ok(()),
        };
        let (table, key) = (self.job_table.name(), layout.key_text(layout.key(self.originals.get(index))));
        Err(BatchError::Mismatch(format!(
            "verification failed: the copy of row {key} of {table} {problem}.\n\
             Look for a trigger, a narrower column, or a proxy that changes what is written."
        )))
    }
}
