//! Writes the rows of one batch to an archive, and verifies them.

use std::time::Duration;

use super::mysql::older_copies::OlderCopies;
use super::mysql::write::TableWriter;
use super::{Connection, OwnCopies};
use crate::config::{OnConflict, VerificationLevel};
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::Tuples;
use crate::session::Session;
use crate::store::ledger::Manifest;
use crate::store::{BatchId, JobId, Note};
use crate::tables::{DiscoveredRows, ResolvedJob};

#[derive(Debug, Clone, Copy)]
pub struct WriteOptions {
    pub job_id: JobId,
    pub check: VerificationLevel,
    pub on_conflict: OnConflict,
    /// Whether `copy-only` has run on this archive. If so, it may have left a child row whose parent has no copy.
    pub follows_copy_only: bool,
}

/// Writes one batch. It never overwrites a row, and nothing that it writes is durable until the connection commits.
pub struct BatchWriter<'a> {
    resolved: &'a ResolvedJob,
    own_copies: Option<&'a OwnCopies>,
    follows_copy_only: bool,
    tables: TableWriter<'a>,
    /// The total size of the rows that have been passed to [`Self::write`].
    pub bytes: usize,
    pub largest_row: usize,
}

impl<'a> BatchWriter<'a> {
    pub fn new(
        resolved: &'a ResolvedJob,
        options: WriteOptions,
        batch: BatchId,
        roots: Tuples,
        own_copies: Option<&'a OwnCopies>,
    ) -> Self {
        let older_copies = OlderCopies::new(resolved, options.on_conflict, options.job_id, batch, roots);
        let tables = TableWriter::new(resolved, options.check, own_copies, older_copies);
        Self { resolved, own_copies, follows_copy_only: options.follows_copy_only, tables, bytes: 0, largest_row: 0 }
    }

    /// Raises the timeouts of both connections, if they are too short for a batch that is about to grow by `bytes`.
    pub async fn allow_time_for(
        &self,
        bytes: usize,
        to: &mut Connection,
        from: &mut Session,
    ) -> Result<(), BatchError> {
        to.session.extend_timeouts_for(self.bytes + bytes, from).await
    }

    /// Writes a page of one table's rows. Parents must come before their children.
    pub async fn write(&mut self, to: &mut Connection, table: TableId, page: Tuples) -> Result<(), BatchError> {
        self.bytes += page.size();
        self.largest_row = page.iter().map(<[u8]>::len).fold(self.largest_row, usize::max);
        self.tables.write_page(&to.archive, &mut to.session, table, page).await
    }

    /// Whether the archive may have stale copies: rows that refer to the batch's rows but no longer belong to them.
    pub fn may_have_stale_copies(&self) -> bool {
        self.tables.found_older_copies || self.follows_copy_only
    }

    /// Moves stale copies to the versions tables. Call it after all rows have been written. `is_absent` is true for the
    /// rows that belong to other batches.
    pub async fn move_stale_copies(
        &mut self,
        to: &mut Connection,
        discovered: &DiscoveredRows,
        is_absent: impl Fn(TableId, &[u8]) -> bool,
    ) -> Result<Vec<Note>, BatchError> {
        // Copies from an earlier attempt at this batch are simply removed, so they need not be kept as versions.
        let is_absent = |table, key: &[u8]| {
            is_absent(table, key)
                || self.own_copies.is_some_and(|copies| copies.contains(self.resolved.tables[&table].name(), key))
        };
        let older_copies = &mut self.tables.older_copies;
        older_copies.move_stale(&to.archive, &mut to.session, discovered, &is_absent).await?;
        Ok(std::mem::take(&mut older_copies.notes))
    }

    /// Verifies the rows that have been written and not verified yet.
    pub async fn verify(&mut self, to: &mut Connection) -> Result<(), BatchError> {
        self.tables.verifier.finish(&mut to.session).await
    }

    pub fn copy_time(&self) -> Duration {
        self.tables.copy_time
    }

    pub fn verify_time(&self) -> Duration {
        self.tables.verifier.time
    }

    /// Confirms that each discovered row has a verified copy, and returns the manifest to record in the tracking
    /// tables.
    pub async fn finish(mut self, to: &mut Connection, discovered: &DiscoveredRows) -> Result<Manifest, BatchError> {
        self.verify(to).await?;
        let roots = discovered.root_keys().map(|key| self.resolved.root().layout.key_text(key)).collect();
        let mut manifest = Manifest { roots, ..Manifest::default() };
        for (id, table) in self.resolved.moving() {
            let copies = self.tables.copies.remove(&id).unwrap_or_default();
            let (found, copied) = (discovered.keys[id].len() as u64, copies.rows());
            if copied != found {
                return Err(BatchError::Mismatch(format!(
                    "the batch found {found} rows of {}, but copied {copied}",
                    table.name()
                )));
            }
            manifest.add(&table.layout, &table.layout_id, copies);
        }
        self.tables.confirm_unchanged(&mut to.session, discovered).await?;
        Ok(manifest)
    }
}
