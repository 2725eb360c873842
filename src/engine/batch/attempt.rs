//! The steps of one attempt at one batch, in order. They are the same for every mode.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::commit::{self, Verified};
use super::delete::{Permission, delete_rows};
use super::pipeline::{check_byte_limit, copy_pages};
use super::{Guards, PlanLimits};
use crate::archive::{Archive, BatchWriter, OwnCopies, WriteOptions};
use crate::engine::connections::Connections;
use crate::engine::discover::{MAX_BATCH_ROWS, OrderedRows, PendingRoots, RowFinder, Walk};
use crate::engine::recovery::{self, DeleteStatus, Recovery};
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::{Lock, Projection, Tuples};
use crate::session::Session;
use crate::store::ledger::{BatchRecord, Manifest, Rewrite, Timings};
use crate::store::{BatchId, BatchState, BatchTable, Ledger, Note};
use crate::tables::{DiscoveredRows, JobTable, ResolvedJob, confirm_unchanged};

/// The size limit for a batch that has several roots. A batch with one root may be larger.
const MAX_BATCH_BYTES: usize = 32 << 20;

pub struct Batch {
    /// This is `None` until the batch has been recorded in the ledger.
    pub id: Option<BatchId>,
    pub roots: PendingRoots,
    pub delete_status: DeleteStatus,
}

impl Batch {
    pub fn new(roots: PendingRoots) -> Self {
        Self { id: None, roots, delete_status: DeleteStatus::NotCommitted }
    }
}

/// The result of a successful attempt. The caller still has to record the batch as completed.
#[derive(Default)]
pub struct BatchOutcome {
    /// The counts for each table. This is empty if the batch moved nothing.
    pub tables: Vec<BatchTable>,
    pub roots: usize,
    /// The roots that another batch still has to move.
    pub remaining: Tuples,
    /// Whether it was an earlier run that moved these rows.
    pub by_earlier_run: bool,
    pub timings: Timings,
    pub delete_statements: u32,
    pub largest_row: usize,
    /// The part of the batch's time that does not depend on its size.
    pub overhead: Duration,
    pub notes: Vec<Note>,
}

/// What all batches of a run have in common.
pub struct BatchRunner<'a> {
    pub finder: &'a RowFinder,
    pub ledger: &'a Ledger,
    pub guards: &'a Guards,
    /// This is set only if the run carries out a plan.
    pub limits: Option<&'a PlanLimits>,
    pub archive: Rc<Archive>,
    pub write_options: WriteOptions,
    /// The maximum number of rows in one DELETE statement.
    pub delete_size: Option<usize>,
}

impl BatchRunner<'_> {
    /// After an error the caller must close the connections, which rolls the attempt back.
    pub async fn attempt(&self, connections: &mut Connections, batch: &mut Batch) -> Result<BatchOutcome, BatchError> {
        let (id, recorded) = self.record(connections.to.tracking(), batch).await?;
        self.guards.begin(connections, &self.finder.resolved).await?;
        connections.take_overhead();
        let (resolved, outcome, copies_found) = (&self.finder.resolved, BatchOutcome::default(), BTreeMap::new());
        let started = Instant::now();
        Attempt { runner: self, resolved, connections, id, batch, recorded, started, outcome, copies_found }.run().await
    }

    /// Records a new batch as discovered, or reads what an earlier attempt has recorded.
    async fn record(
        &self,
        tracking: &mut Session,
        batch: &mut Batch,
    ) -> Result<(BatchId, Option<BatchRecord>), BatchError> {
        let (ledger, resolved) = (self.ledger, &self.finder.resolved);
        if let Some(id) = batch.id {
            return Ok((id, Some(tracking.call(async |connection| ledger.batch(connection, id).await).await?)));
        }
        let roots: Vec<String> = batch.roots.keys.iter().map(|key| resolved.root().layout.key_text(key)).collect();
        let id = tracking.call(async |connection| ledger.add_batch(connection, resolved.mode, &roots).await).await?;
        Ok((*batch.id.insert(id), None))
    }
}

struct Attempt<'a> {
    runner: &'a BatchRunner<'a>,
    resolved: &'a ResolvedJob,
    connections: &'a mut Connections,
    id: BatchId,
    batch: &'a mut Batch,
    /// The batch's record in the ledger, if this is not the first attempt.
    recorded: Option<BatchRecord>,
    started: Instant,
    outcome: BatchOutcome,
    /// The number of rows in each table that have a copy. It is filled only for a purge whose plan counted copies.
    copies_found: BTreeMap<TableId, u64>,
}

impl Attempt<'_> {
    async fn run(mut self) -> Result<BatchOutcome, BatchError> {
        let (BatchRunner { ledger, guards, limits, write_options, .. }, resolved) = (self.runner, self.resolved);
        let own_copies = match self.recover().await? {
            Recovery::Closed { tables, remaining } => return self.already_closed(tables, remaining).await,
            Recovery::Resume(own_copies) => Some(own_copies),
            Recovery::NothingCommitted => None,
        };
        let writer =
            || BatchWriter::new(resolved, *write_options, self.id, self.batch.roots.keys.clone(), own_copies.as_ref());
        let mut writer = resolved.mode.copies().then(writer);
        let rows = self.discover_and_copy(writer.as_mut()).await?;
        let discovered = &rows.discovered;
        self.move_stale_copies(writer.as_mut(), discovered).await?;
        self.verify_and_confirm(writer.as_mut(), discovered).await?;
        if let Some(limits) = limits {
            limits.claim(self.id, resolved, discovered)?;
        }
        self.remove_unwanted_copies(own_copies.as_ref(), discovered).await?;
        if discovered.roots == 0 {
            // No root is left: they have all been skipped, have been deleted, or have stopped matching the filter.
            return recovery::drop_batch(self.connections, ledger, self.id).await.map(|()| self.outcome);
        }
        let tables = match writer {
            Some(writer) => {
                let verified = self.commit_copies(writer, discovered).await?;
                self.delete(&rows, Permission::Copied(&verified)).await?;
                verified.into_tables()
            }
            None => {
                let tables = self.record_purge(discovered).await?;
                self.delete(&rows, Permission::Purge).await?;
                tables
            }
        };
        guards.after_batch(discovered);
        Ok(BatchOutcome { tables, roots: discovered.roots, ..self.outcome })
    }

    async fn recover(&mut self) -> Result<Recovery, BatchError> {
        let (Some(recorded), resolved) = (&self.recorded, self.resolved) else { return Ok(Recovery::NothingCommitted) };
        let tables: Vec<&JobTable> = recorded
            .tables
            .iter()
            .filter_map(|table| Some(&resolved.tables[&resolved.graph.find(&table.table)?]))
            .collect();
        recovery::recover(self.connections, self.runner.ledger, recorded, &tables, self.batch.delete_status).await
    }

    /// Ends the attempt for a batch that recovery has closed, or has found to be closed.
    async fn already_closed(mut self, tables: Vec<BatchTable>, remaining: Tuples) -> Result<BatchOutcome, BatchError> {
        tokio::try_join!(self.connections.from.execute("COMMIT"), self.connections.to.commit())?;
        let recorded = self.recorded.take().expect("only a recorded batch can be closed");
        let roots = if tables.is_empty() { 0 } else { recorded.roots.len() - remaining.len() };
        // An earlier attempt may have closed the batch without receiving the reply to its COMMIT. Then it is not known
        // which roots remain, so all of them are tried again.
        let was_closed = matches!(recorded.state, BatchState::Completed | BatchState::Dropped);
        let remaining = if was_closed { self.batch.roots.keys.clone() } else { remaining };
        let by_earlier_run = recorded.run_id != self.runner.ledger.run_id;
        Ok(BatchOutcome { tables, roots, remaining, by_earlier_run, ..self.outcome })
    }

    /// Locks the rows and copies them. If it is certain that all of them can move, they are copied as they are found.
    async fn discover_and_copy(&mut self, mut writer: Option<&mut BatchWriter<'_>>) -> Result<OrderedRows, BatchError> {
        let (BatchRunner { finder, limits, .. }, PendingRoots { keys: roots, was_halved }) =
            (self.runner, &self.batch.roots);
        let lock = if self.resolved.mode.deletes() { Lock::Update } else { Lock::None };
        let max_bytes = if roots.len() == 1 { usize::MAX } else { MAX_BATCH_BYTES };
        let can_stream = finder.is_simple() && !was_halved && finder.max_family_rows >= MAX_BATCH_ROWS;
        if let Some(writer) = writer.as_mut().filter(|_| can_stream) {
            let options = finder.walk_options(roots, lock, Projection::Rows);
            let mut walk = Walk::start(&mut self.connections.from, options, roots).await?;
            copy_pages(self.connections, writer, max_bytes, async |from| walk.next(from).await).await?;
            return Ok(OrderedRows::by_table(self.resolved, walk.discovered));
        }
        // A batch that has been halved may still be too large, so its size is measured before anything is copied.
        let measures_first = *was_halved && roots.len() != 1 && writer.is_some();
        let options =
            finder.walk_options(roots, lock, if measures_first { Projection::Sizes } else { Projection::Links });
        let Connections { from, to, .. } = &mut *self.connections;
        let mut discovery = finder.direction.discover(from, to.copies.as_mut(), options, roots).await?;
        if let Some(limits) = limits {
            self.copies_found = limits.copies.check(self.connections, self.resolved, &mut discovery).await?;
        }
        self.outcome.notes = std::mem::take(&mut discovery.notes);
        let kept_as_versions = std::mem::take(&mut discovery.kept_as_versions);
        let rows = discovery.order(&mut self.connections.from, options, finder.max_family_rows).await?;
        if let Some(writer) = writer {
            check_byte_limit(rows.discovered.bytes.iter().sum::<u64>() as usize, max_bytes)?;
            copy_pages(self.connections, writer, max_bytes, rows.rows(self.resolved)).await?;
        }
        // These versions are written in the same transaction that deletes the rows from the archive.
        for (table, keys) in &kept_as_versions {
            let mut archive = self.runner.archive.on(&mut self.connections.from);
            archive.keep_as_versions(self.id, &self.resolved.tables[table].from, keys).await?;
        }
        Ok(rows)
    }

    /// Moves older copies to the versions tables if they would otherwise appear as children of rows that they do not
    /// belong to.
    async fn move_stale_copies(
        &mut self,
        writer: Option<&mut BatchWriter<'_>>,
        discovered: &DiscoveredRows,
    ) -> Result<(), BatchError> {
        let Some(writer) = writer.filter(|writer| writer.may_have_stale_copies()) else { return Ok(()) };
        let (Connections { from, to, .. }, absent) = (&mut *self.connections, &self.runner.finder.absent);
        let moving = writer.move_stale_copies(to.copies(), discovered, |table, key| absent.contains(table, key));
        self.outcome.notes.extend(from.while_waiting_for(async |_| Ok(()), moving).await?.1);
        Ok(())
    }

    /// Verifies the remaining copies. Every row is locked at this point, so it also confirms the batch's earlier
    /// assumptions: that the table definitions are unchanged, and that the roots still match the filter.
    async fn verify_and_confirm(
        &mut self,
        writer: Option<&mut BatchWriter<'_>>,
        discovered: &DiscoveredRows,
    ) -> Result<(), BatchError> {
        let (Connections { from, to, .. }, resolved) = (&mut *self.connections, self.resolved);
        let read = resolved.moving().filter(|&(table, _)| !discovered.keys[table].is_empty());
        let read: Vec<_> = read.map(|(_, job_table)| &job_table.from).collect();
        let confirm = async |from: &mut Session| {
            confirm_unchanged(from, &read).await?;
            if resolved.mode.deletes() && discovered.roots > 0 {
                let roots = discovered.root_keys().collect();
                self.runner.finder.filter.confirm(from, &resolved.root().from.access, &roots).await?;
            }
            Ok(())
        };
        let verify = async {
            match writer {
                Some(writer) => writer.verify(to.copies()).await,
                None => Ok(()),
            }
        };
        from.while_waiting_for(confirm, verify).await?;
        if discovered.roots > 0 {
            self.runner.guards.before_delete(self.connections, resolved).await?;
        }
        Ok(())
    }

    /// Removes the copies that an earlier attempt made of rows that are not part of the batch any more.
    async fn remove_unwanted_copies(
        &mut self,
        own_copies: Option<&OwnCopies>,
        discovered: &DiscoveredRows,
    ) -> Result<(), BatchError> {
        let (Some(own_copies), resolved) = (own_copies, self.resolved) else { return Ok(()) };
        let tables: Vec<&JobTable> = resolved.moving().map(|(_, job_table)| job_table).collect();
        let is_still_selected = |job_table: &JobTable, key: &[u8]| {
            resolved.graph.find(job_table.name()).is_some_and(|table| discovered.keys[table].contains(key))
        };
        recovery::remove_own_copies(self.connections, own_copies, &tables, is_still_selected).await
    }

    async fn commit_copies(
        &mut self,
        writer: BatchWriter<'_>,
        discovered: &DiscoveredRows,
    ) -> Result<Verified, BatchError> {
        let (copying, verifying, before) = (writer.copy_time(), writer.verify_time(), self.started.elapsed());
        self.outcome.largest_row = writer.largest_row;
        let rewrite = self.rewrite(discovered);
        let verified =
            commit::commit(self.connections, self.runner.ledger, self.id, writer, discovered, rewrite).await?;
        let (committing, fastest) = (self.started.elapsed() - before, &mut self.connections.fastest_commit);
        *fastest = Some(committing.min(fastest.unwrap_or(committing)));
        self.outcome.timings.copy = millis(copying);
        self.outcome.timings.verify = millis(verifying + committing);
        if !self.resolved.mode.deletes() && self.resolved.has_blockers() {
            self.runner.finder.absent.add(self.resolved, discovered);
        }
        Ok(verified)
    }

    /// A purge records its counts before it deletes, which also proves that the run still holds the job's lock.
    async fn record_purge(&mut self, discovered: &DiscoveredRows) -> Result<Vec<BatchTable>, BatchError> {
        let (ledger, rewrite) = (self.runner.ledger, self.rewrite(discovered));
        let table = |(id, job_table): (TableId, &JobTable)| BatchTable {
            table: job_table.name().to_owned(),
            rows: discovered.keys[id].len() as u64,
            found: self.copies_found.get(&id).copied().unwrap_or(0),
            layout: job_table.layout_id.clone(),
            ..BatchTable::default()
        };
        let manifest = Manifest {
            roots: discovered.root_keys().map(|key| self.resolved.root().layout.key_text(key)).collect(),
            tables: self.resolved.moving().map(table).filter(|table| table.rows > 0).collect(),
            copies: Vec::new(),
        };
        let record = async |connection: &mut _| {
            ledger.commit_manifest(connection, self.id, BatchState::Discovered, &manifest, rewrite).await
        };
        self.connections.to.prepare_commit().await?.call(record).await?;
        Ok(manifest.tables)
    }

    async fn delete(&mut self, rows: &OrderedRows, permission: Permission<'_>) -> Result<(), BatchError> {
        let (from, before) = (&mut self.connections.from, self.started.elapsed());
        if self.resolved.mode.deletes() {
            self.outcome.delete_statements =
                delete_rows(from, self.resolved, rows, permission, self.runner.delete_size).await?;
        }
        self.batch.delete_status = DeleteStatus::Unknown;
        from.execute("COMMIT").await?;
        let (timings, locked) = (&mut self.outcome.timings, self.started.elapsed());
        timings.discover = millis(before).saturating_sub(timings.copy + timings.verify);
        (timings.delete, timings.locked) = (millis(locked - before), millis(locked));
        self.outcome.overhead = self.connections.take_overhead();
        Ok(())
    }

    /// Decides which parts of the batch's record in the ledger are out of date and must be replaced.
    fn rewrite(&self, discovered: &DiscoveredRows) -> Rewrite {
        let is_retry = self.recorded.is_some();
        Rewrite { roots: is_retry || discovered.roots != self.batch.roots.keys.len(), keys: is_retry }
    }
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}
