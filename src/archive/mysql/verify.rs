//! Verifies copies by the job's method, before they are committed.

use std::time::{Duration, Instant};

use super::read::count_statement;
use super::verify_bytes::Comparison;
use crate::config::VerificationLevel;
use crate::error::BatchError;
use crate::row::{Lock, PAGE_BYTES, Projection, Ranges, TableAccess, Tuples};
use crate::session::Session;
use crate::tables::{JobTable, key_placeholder};

/// Verifies rows that were just written. It collects a page of them, from any tables, and reads them back in one round
/// trip.
pub struct Verifier<'a> {
    check: VerificationLevel,
    pending: Vec<Comparison<'a>>,
    pub time: Duration,
}

impl<'a> Verifier<'a> {
    pub fn new(check: VerificationLevel) -> Self {
        Self { check, pending: Vec::new(), time: Duration::ZERO }
    }

    pub async fn add(&mut self, to: &mut Session, job_table: &'a JobTable, rows: Tuples) -> Result<(), BatchError> {
        let (target, started) = (job_table.target(), Instant::now());
        let typed_json = rows.iter().any(|row| target.inserter.has_typed_json(row));
        // A count cannot show that the values are right if they were inserted without strict mode, if a JSON document
        // was rebuilt from its parts, or if a trigger could have changed them.
        let needs_comparison =
            typed_json || target.has_triggers || rows.iter().any(|row| target.inserter.needs_lax_mode(row));
        let checked = match self.check {
            _ if rows.is_empty() => Ok(()),
            VerificationLevel::None => Ok(()),
            VerificationLevel::Count if !needs_comparison => count(to, job_table, &rows).await,
            _ if typed_json => Comparison::new(job_table, rows).with_json_types(to).await,
            // A JSON document that was written as text has only the types that its text shows, so comparing the text is
            // enough.
            _ => {
                self.pending.push(Comparison::new(job_table, rows));
                Ok(())
            }
        };
        self.time += started.elapsed();
        checked.map_err(|error| error.at(job_table.name()))?;
        if self.pending.iter().map(Comparison::bytes).sum::<usize>() >= PAGE_BYTES {
            self.finish(to).await?;
        }
        Ok(())
    }

    /// Verifies the rows that are still pending.
    pub async fn finish(&mut self, to: &mut Session) -> Result<(), BatchError> {
        let started = Instant::now();
        Comparison::run_all(to, std::mem::take(&mut self.pending)).await?;
        self.time += started.elapsed();
        Ok(())
    }
}

/// Returns the statement that verifies the rows of a table, in the form that is shown to users.
pub fn statement(access: &TableAccess, check: VerificationLevel) -> Option<String> {
    let keys = key_placeholder(access.layout.key_fields(), "");
    let sql = match check {
        VerificationLevel::None => return None,
        VerificationLevel::Count => count_statement(access, &keys),
        VerificationLevel::Sha256 => access.by_key(Projection::Rows, Lock::None).statement("…", &keys),
    };
    Some(format!("{sql} /* verifies by {check} */"))
}

async fn count(to: &mut Session, job_table: &JobTable, rows: &Tuples) -> Result<(), BatchError> {
    let access = &job_table.target().server_table.access;
    let conditions = access.key_matcher(Ranges::Exact).conditions(rows.iter().map(|row| job_table.layout.key(row)));
    let statements = conditions.iter().map(|keys| count_statement(access, &keys.sql));
    let mut found = 0;
    to.for_each(statements, |answer| answer.parse(0).map(|count: usize| found += count)).await?;
    if found == rows.len() {
        return Ok(());
    }
    Err(BatchError::Mismatch(format!(
        "verification failed: {} rows of {} were written, but a count of their keys found {found}",
        rows.len(),
        job_table.name()
    )))
}
