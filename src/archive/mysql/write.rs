//! Writes a batch's rows to the receiving server, within one open transaction. It never overwrites a row.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::older_copies::OlderCopies;
use super::verify::{self, Verifier};
use super::{conflict, undo_triggers};
use crate::archive::{Archive, OwnCopies};
use crate::config::VerificationLevel;
use crate::error::BatchError;
use crate::graph::TableId;
use crate::mysql::{self, ErrorClass};
use crate::row::{InsertError, Inserter, KeySet, Lock, Lookup, Projection, Ranges, Tuples, hash};
use crate::session::Session;
use crate::store::ledger::Copies;
use crate::tables::{DiscoveredRows, JobTable, ResolvedJob, confirm_unchanged};

/// The server errors that concern a single row: a NULL, a value that does not fit, a missing parent or partition, or a
/// failed CHECK constraint.
const ROW_REJECTED_ERRORS: [u16; 11] = [1048, 1216, 1264, 1265, 1292, 1366, 1406, 1452, 1526, 3819, 4025];

pub struct TableWriter<'a> {
    resolved: &'a ResolvedJob,
    pub verifier: Verifier<'a>,
    /// The copies that an earlier attempt at this batch wrote.
    own_copies: Option<&'a OwnCopies>,
    pub older_copies: OlderCopies<'a>,
    /// Whether the receiving table already had a row with one of the keys. If so, it may also have stale copies of that
    /// row's related rows.
    pub found_older_copies: bool,
    /// Every row here is in the open transaction, and was either found identical or given to the verifier.
    pub copies: BTreeMap<TableId, Copies>,
    pub copy_time: Duration,
}

impl<'a> TableWriter<'a> {
    pub fn new(
        resolved: &'a ResolvedJob,
        check: VerificationLevel,
        own_copies: Option<&'a OwnCopies>,
        older_copies: OlderCopies<'a>,
    ) -> Self {
        Self {
            resolved,
            verifier: Verifier::new(check),
            own_copies,
            older_copies,
            found_older_copies: false,
            copies: BTreeMap::new(),
            copy_time: Duration::ZERO,
        }
    }

    pub async fn write_page(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        page: Tuples,
    ) -> Result<(), BatchError> {
        let job_table = &self.resolved.tables[&table];
        // In a restore with `--force-triggers`, a trigger may change rows of other tables, so those are verified first.
        if job_table.target().has_triggers {
            self.verifier.finish(to).await?;
        }

        let started = Instant::now();
        let written =
            self.write(archive, to, table, page.iter().collect()).await.map_err(|error| error.at(job_table.name()))?;
        let copies = self.copies.entry(table).or_default();
        written.iter().for_each(|row| copies.add(job_table.layout.key(row), &hash(row), row.len(), false));
        self.copy_time += started.elapsed();

        let written = if written.len() == page.len() { page } else { written.into_iter().collect() };
        self.verifier.add(to, job_table, written).await
    }

    /// Fails if a table that was written to has been altered since the run began.
    pub async fn confirm_unchanged(&self, to: &mut Session, discovered: &DiscoveredRows) -> Result<(), BatchError> {
        let written = self.resolved.moving().filter(|&(table, _)| !discovered.keys[table].is_empty());
        confirm_unchanged(to, &written.map(|(_, job_table)| &job_table.target().server_table).collect_vec()).await
    }

    /// Inserts the rows that the receiving table does not have yet, and returns them.
    async fn write<'r>(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        mut rows: Vec<&'r [u8]>,
    ) -> Result<Vec<&'r [u8]>, BatchError> {
        let job_table = &self.resolved.tables[&table];
        if self.own_copies.is_some() || job_table.target().checks_before_insert.get() {
            rows = self.rows_to_insert(archive, to, table, &rows).await?;
        }
        let mut done = 0;
        while done < rows.len() {
            let next = &rows[done..][..undo_triggers::rows_at_a_time(job_table).min(rows.len() - done)];
            match insert(to, job_table, next).await {
                Ok(count) => {
                    if job_table.target().has_triggers {
                        undo_triggers::undo_triggers(to, job_table, &next[..count]).await?;
                    }
                    done += count;
                }
                Err(BatchError::Database { error, .. }) if error.class == ErrorClass::Duplicate => {
                    let moved = self.older_copies.rows_moved();
                    let missing = self.rows_to_insert(archive, to, table, &rows[done..]).await?;
                    let is_unchanged = done + missing.len() == rows.len() && moved == self.older_copies.rows_moved();
                    if is_unchanged && !self.clear_unique_keys(archive, to, table, &missing, &rows[..done]).await? {
                        return Err(self.find_duplicate(archive, to, job_table, &missing).await);
                    }
                    rows.splice(done.., missing);
                }
                Err(BatchError::Database { error, .. })
                    if archive.is_source && error.number.is_some_and(|n| ROW_REJECTED_ERRORS.contains(&n)) =>
                {
                    return Err(BatchError::CannotMove(format!(
                        "the source rejected a row of {}: {error}. Change the source's table or data so that it \
                         accepts the row, and restore it again",
                        job_table.name()
                    )));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(rows)
    }

    /// Returns the rows that still need to be inserted: those that the receiving table does not have, and those whose
    /// older copy has just been moved to the versions table.
    ///
    /// An existing row is compared in full whatever the job's verification method is, because nothing else shows that a
    /// row which this batch did not write is a true copy.
    async fn rows_to_insert<'r>(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        rows: &[&'r [u8]],
    ) -> Result<Vec<&'r [u8]>, BatchError> {
        let job_table = &self.resolved.tables[&table];
        let (layout, target) = (&job_table.layout, job_table.target());
        let keys: KeySet = rows.iter().map(|row| layout.key(row)).collect();
        let (mut present, mut different, mut columns) = (vec![false; rows.len()], KeySet::default(), Vec::new());
        let compare = |position: usize, existing: &[u8]| {
            let (original, key) = (rows[position], keys.get(position));
            if existing != original {
                columns.extend(different.insert(key).then(|| layout.differences(original, existing)));
                return Ok(());
            }
            let is_own = self.own_copies.is_some_and(|own_copies| own_copies.contains(job_table.name(), key));
            self.copies.entry(table).or_default().add(key, &hash(original), original.len(), !is_own);
            present[position] = true;
            Ok(())
        };
        to.each_row(target.server_table.access.by_key(Projection::Rows, Lock::Share), &keys, compare).await?;
        let found_any = present.contains(&true) || !different.is_empty();
        target.checks_before_insert.set(found_any);
        self.found_older_copies |= found_any;
        if !different.is_empty()
            && let Some(row) = self.older_copies.make_room(archive, to, table, &different).await?
        {
            let (key, columns) = (different.get(row.position), &columns[row.position]);
            return Err(conflict::different_values(archive, job_table, key, columns, &row.row_history));
        }
        Ok(rows.iter().zip(present).filter(|(_, present)| !present).map(|(row, _)| *row).collect())
    }

    /// Moves aside the older copies that have the same value in a unique key as one of `rows`, and returns whether it
    /// did. This includes the primary key, where a collation can treat two spellings as equal. `written` are the rows
    /// of this page that have already been inserted.
    async fn clear_unique_keys(
        &mut self,
        archive: &Archive,
        to: &mut Session,
        table: TableId,
        rows: &[&[u8]],
        written: &[&[u8]],
    ) -> Result<bool, BatchError> {
        let job_table = &self.resolved.tables[&table];
        let (layout, server_table, mut batch_keys) =
            (&job_table.layout, &job_table.target().server_table, KeySet::default());
        for copies in self.copies.get(&table).into_iter().flat_map(|copies| [&copies.written, &copies.found]) {
            batch_keys.extend(copies.keys().iter());
        }
        batch_keys.extend(written.iter().map(|row| layout.key(row)));
        let mut conflicting = KeySet::default();
        for index in server_table.table.indexes.iter().filter(|index| index.unique && index.usable) {
            let Some(positions) = layout.positions(&index.columns) else { continue };
            let (by, mut values) =
                (positions.iter().map(|&position| layout.fields[position].clone()).collect_vec(), Tuples::default());
            for row in rows {
                values.push_projection(row, &positions);
            }
            let plain = server_table.access.by_key(Projection::Links, Lock::None);
            let lookup = Lookup { by: &by, index: Some(&index.name), ranges: Ranges::Never, ..plain };
            conflicting.extend(
                to.all_rows(lookup, values)
                    .await?
                    .iter()
                    .map(|row| layout.key(row))
                    .filter(|key| !batch_keys.contains(key)),
            );
        }
        self.found_older_copies = true;
        Ok(!conflicting.is_empty() && self.older_copies.make_room(archive, to, table, &conflicting).await?.is_none())
    }

    /// Finds the duplicate row for the error message, by halving the INSERT until a single row is rejected. The
    /// transaction is rolled back afterwards in any case.
    async fn find_duplicate(
        &self,
        archive: &Archive,
        to: &mut Session,
        job_table: &JobTable,
        mut rows: &[&[u8]],
    ) -> BatchError {
        let mut count = rows.len();
        while !rows.is_empty() {
            match insert(to, job_table, &rows[..count.min(rows.len())]).await {
                Ok(inserted) => rows = &rows[inserted..],
                Err(BatchError::Database { error, .. }) if error.class == ErrorClass::Duplicate => {
                    if count == 1 {
                        return conflict::duplicate_key(archive, job_table, job_table.layout.key(rows[0]), &error);
                    }
                    count = count.div_ceil(2);
                }
                Err(error) => return error,
            }
        }
        BatchError::Busy(format!(
            "an existing row of {} conflicted with a copy, but the conflict had gone when the copy was tried again",
            job_table.name()
        ))
    }
}

/// Returns the statements with which a batch writes and verifies the rows of a table, in the form that is shown to
/// users.
pub fn statements(job_table: &JobTable, check: VerificationLevel) -> Vec<String> {
    let access = &job_table.from.access;
    let insert = format!("{}…", Inserter::new(access).prefix());
    [insert].into_iter().chain(verify::statement(access, check)).collect()
}

async fn insert(to: &mut Session, job_table: &JobTable, rows: &[&[u8]]) -> Result<usize, BatchError> {
    let distant = to.has_high_latency();
    let inserted =
        to.call(async |connection| match job_table.target().inserter.insert(connection, rows, distant).await {
            Err(InsertError::Database(error)) => Err(error),
            Err(InsertError::Unwritable(reason)) => Ok::<_, mysql::Error>(Err(reason)),
            Ok(count) => Ok(Ok(count)),
        });
    inserted.await?.map_err(|reason| {
        BatchError::CannotMove(format!(
            "row {} of {} {reason}",
            job_table.layout.key_text(job_table.layout.key(rows[0])),
            job_table.name()
        ))
    })
}
