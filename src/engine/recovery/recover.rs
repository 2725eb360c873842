//! Recovers an unfinished batch by looking at both servers, with the rows locked in the source.

use std::collections::HashSet;

use itertools::Itertools;

use super::decision::{self, DeleteStatus, RowAction, RowState};
use crate::archive::{self, CopyState, OwnCopies, VersionReason};
use crate::config::Mode;
use crate::engine::connections::Connections;
use crate::error::BatchError;
use crate::row::{Hash, KeySet, Lock, Projection, Tuples};
use crate::session::Session;
use crate::store::ledger::{BatchRecord, Copies, KeyPart, Manifest, Rewrite};
use crate::store::{BatchId, BatchState, BatchTable, Ledger};
use crate::tables::JobTable;

pub enum Recovery {
    /// The batch has committed nothing on either server.
    NothingCommitted,
    /// The batch's delete did not happen, so the batch can continue. Its outdated copies have been removed in the open
    /// transaction.
    Resume(OwnCopies),
    /// The batch's delete happened, or may have happened, so the batch is closed. `tables` counts the rows that it
    /// moved. `remaining` has the roots that are still in the source, which another batch must move.
    Closed { tables: Vec<BatchTable>, remaining: Tuples },
}

/// The rows of one table that the batch recorded as copied.
#[derive(Default)]
struct RowStates {
    keys: Tuples,
    /// The state of each key's row, with the hash and size of its copy if there is one.
    states: Vec<(RowState, Option<(Hash, usize)>)>,
}

/// `tables` must be the batch's tables, in the order of its record. Both servers must have a transaction open.
pub async fn recover(
    connections: &mut Connections,
    ledger: &Ledger,
    batch: &BatchRecord,
    tables: &[&JobTable],
    status: DeleteStatus,
) -> Result<Recovery, BatchError> {
    let closed = || Recovery::Closed { tables: batch.tables.clone(), remaining: Tuples::default() };
    match (batch.state, batch.mode, tables.first()) {
        (BatchState::Completed | BatchState::Dropped, ..) | (BatchState::Copied, Mode::CopyOnly, _) => Ok(closed()),
        (BatchState::Copied, ..) => recover_copied(connections, ledger, batch, tables, status).await,
        // This is a purge that has recorded its counts. Its delete removed either all of its rows or none.
        (BatchState::Discovered, _, Some(root)) if status != DeleteStatus::NotCommitted => {
            let remaining = lock_roots(&mut connections.from, root, &root_keys(root, batch)?).await?;
            Ok(if remaining.is_empty() { closed() } else { Recovery::NothingCommitted })
        }
        (BatchState::Discovered, ..) => Ok(Recovery::NothingCommitted),
    }
}

/// Commits the open transactions, and records that the batch has moved nothing.
pub async fn drop_batch(connections: &mut Connections, ledger: &Ledger, batch: BatchId) -> Result<(), BatchError> {
    let (empty, rewrite) = (Manifest::default(), Rewrite { roots: false, keys: true });
    let record = async |connection: &mut _| {
        ledger.commit_manifest(connection, batch, BatchState::Dropped, &empty, rewrite).await
    };
    connections.to.prepare_commit().await?.call(record).await?;
    connections.from.execute("COMMIT").await.map(drop)
}

/// Removes the batch's own copies of the rows that are not selected any more.
pub async fn remove_own_copies(
    connections: &mut Connections,
    own_copies: &OwnCopies,
    tables: &[&JobTable],
    is_still_selected: impl Fn(&JobTable, &[u8]) -> bool,
) -> Result<(), BatchError> {
    let unwanted =
        |table: &JobTable| own_copies.keys(table.name()).filter(|key| !is_still_selected(table, key)).collect();
    let unwanted = tables.iter().map(|&table| (table, unwanted(table))).collect_vec();
    connections.to.copies().remove(&mut connections.from, &unwanted).await
}

async fn recover_copied(
    connections: &mut Connections,
    ledger: &Ledger,
    batch: &BatchRecord,
    tables: &[&JobTable],
    status: DeleteStatus,
) -> Result<Recovery, BatchError> {
    let root = tables
        .first()
        .ok_or_else(|| BatchError::Fatal(format!("the batch history lists no table for batch {}", batch.id)))?;
    let roots = root_keys(root, batch)?;
    let remaining = lock_roots(&mut connections.from, root, &roots).await?;
    let (rows, taken_later) = read_states(connections, ledger, batch.id, tables).await?;

    let in_source: KeySet = remaining.iter().collect();
    let all_roots_remain = roots.iter().all(|key| in_source.contains(key) || taken_later.contains(key));
    let states = rows.iter().flat_map(|rows| &rows.states).map(|(state, _)| *state);
    let resumes = decision::can_resume(batch.mode, status, all_roots_remain, states);
    let has_action = |action| move |state| decision::decide(batch.mode, resumes, state) == action;
    for (table, rows) in tables.iter().zip(&rows) {
        if let Some(key) = rows.keys_where(has_action(RowAction::ReportLost)).next() {
            return Err(lost_row_error(ledger.schema(), batch, table, key));
        }
    }
    if !resumes {
        let moved = rows.iter().map(|rows| rows.copies_where(has_action(RowAction::KeepAsMoved))).collect();
        return Ok(Recovery::Closed {
            tables: close(connections, ledger, batch, tables, moved, &remaining).await?,
            remaining,
        });
    }
    let (mut own_copies, mut outdated) = (OwnCopies::default(), Vec::new());
    for (&table, rows) in tables.iter().zip(&rows) {
        let deleted = rows.keys_where(has_action(RowAction::MoveToVersions)).collect();
        move_to_versions(connections.to.copies(), batch.id, table, &deleted).await?;
        outdated.push((table, rows.keys_where(has_action(RowAction::Replace)).collect()));
        own_copies.insert(table.name(), rows.keys_where(has_action(RowAction::Reuse)).collect());
    }
    connections.to.copies().remove(&mut connections.from, &outdated).await?;
    Ok(Recovery::Resume(own_copies))
}

/// Reads each table's rows on both servers. Also returns the root keys that a later batch moved from this source,
/// because their absence does not show that this batch's delete committed.
async fn read_states(
    Connections { from, to, .. }: &mut Connections,
    ledger: &Ledger,
    batch: BatchId,
    tables: &[&JobTable],
) -> Result<(Vec<RowStates>, KeySet), BatchError> {
    let parts = to.tracking().call(async |connection| ledger.keys(connection, batch).await).await?;
    let last_part = parts.last().map_or(i64::MAX, |part| part.id);
    let adopted = to.tracking().call(async |connection| ledger.copies_relied_on(connection, last_part).await).await?;
    let versions = to.tracking().call(async |connection| ledger.versions_since(connection, last_part).await).await?;

    let (mut by_table, mut taken_later) = (Vec::new(), KeySet::default());
    for table in tables {
        let of_table = |part: &&KeyPart| part.table == table.name();
        let (mut rows, mut relied_on, mut superseded) = (RowStates::default(), KeySet::default(), KeySet::default());
        for (part, is_same_source) in adopted.iter().filter(|(part, _)| of_table(&part)) {
            let keys = part.keys()?;
            relied_on.extend(keys.iter());
            if table.name() == tables[0].name() && *is_same_source {
                taken_later.extend(keys.iter());
            }
        }
        for part in versions.iter().map(|version| &version.keys).filter(of_table) {
            superseded.extend(part.keys()?.iter());
        }
        for part in parts.iter().filter(of_table) {
            let keys: KeySet = part.keys()?.iter().filter(|key| !superseded.contains(key)).collect();
            let at_table = |error: BatchError| error.at(table.name());
            let originals = from.hashes(&table.from.access, &keys, Lock::Update).await.map_err(at_table)?;
            let copies = to.copies().hashes(table, &keys, Lock::Share).await.map_err(at_table)?;
            for ((key, original), stored) in keys.iter().zip(originals).zip(copies) {
                let copy = match stored {
                    None => CopyState::Missing,
                    Some(_) if stored == original => CopyState::Identical,
                    Some(_) => CopyState::Different,
                };
                let (is_in_source, is_relied_on) = (original.is_some(), relied_on.contains(key));
                rows.keys.push(key);
                rows.states.push((RowState { is_in_source, copy, was_written: !part.found, is_relied_on }, stored));
            }
        }
        by_table.push(rows);
    }
    Ok((by_table, taken_later))
}

impl RowStates {
    fn keys_where(&self, is_wanted: impl Fn(RowState) -> bool) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().zip(&self.states).filter(move |(_, (state, _))| is_wanted(*state)).map(|(key, _)| key)
    }

    fn copies_where(&self, is_wanted: impl Fn(RowState) -> bool) -> Copies {
        let mut copies = Copies::default();
        for (key, (state, stored)) in self.keys.iter().zip(&self.states) {
            if let Some((hash, bytes)) = stored.filter(|_| is_wanted(*state)) {
                copies.add(key, &hash, bytes, !state.was_written);
            }
        }
        copies
    }
}

/// Moves the copies of rows that the application deleted to the versions table. The batch's own delete did not happen,
/// so a row that is gone was deleted by the application, unless another batch moved it.
async fn move_to_versions(
    archive: &mut archive::Connection,
    batch: BatchId,
    table: &JobTable,
    keys: &KeySet,
) -> Result<(), BatchError> {
    archive.present(table, keys, Lock::Update).await?;
    let histories = keys.iter().zip(archive.histories(table.name(), keys, None).await?);
    let deleted =
        histories.filter(|(_, row)| row.entries().all(|entry| entry.batch == batch || entry.mode == Mode::CopyOnly));
    let deleted: Tuples = deleted.map(|(key, _)| key).collect();
    if !deleted.is_empty() {
        let note = archive.move_to_versions(batch, table, &deleted, VersionReason::Gone).await?;
        tracing::info!("{note}");
    }
    Ok(())
}

/// Parses the root keys that the batch's record lists.
pub fn root_keys(root: &JobTable, batch: &BatchRecord) -> Result<Tuples, BatchError> {
    let mut keys = Tuples::default();
    batch.roots.iter().try_for_each(|text| root.layout.parse_key(text, &mut keys)).map_err(BatchError::Fatal)?;
    Ok(keys)
}

/// Locks the roots that still exist, and returns their keys.
async fn lock_roots(from: &mut Session, root: &JobTable, keys: &Tuples) -> Result<Tuples, BatchError> {
    from.present(root.from.access.by_key(Projection::Links, Lock::Update), keys).await
}

/// Reduces the batch's record to the rows that were really moved, so that it lists no row that is still in the source.
async fn close(
    connections: &mut Connections,
    ledger: &Ledger,
    batch: &BatchRecord,
    tables: &[&JobTable],
    moved: Vec<Copies>,
    remaining: &Tuples,
) -> Result<Vec<BatchTable>, BatchError> {
    if moved.iter().zip(&batch.tables).all(|(copies, table)| copies.rows() == table.rows) {
        connections.to.commit().await?;
        return Ok(batch.tables.clone());
    }
    let (layout, mut manifest, mut moved_roots) = (&tables[0].layout, Manifest::default(), KeySet::default());
    for keys in [&moved[0].written, &moved[0].found] {
        moved_roots.extend(keys.keys().iter());
    }
    let not_moved: HashSet<String> =
        remaining.iter().filter(|key| !moved_roots.contains(key)).map(|key| layout.key_text(key)).collect();
    manifest.roots = batch.roots.iter().filter(|root| !not_moved.contains(*root)).cloned().collect();
    tables.iter().zip(moved).for_each(|(table, copies)| manifest.add(&table.layout, &table.layout_id, copies));
    let layouts = tables.iter().map(|table| &*table.layout).collect_vec();
    let rewrite = Rewrite { roots: true, keys: true };
    let state = if manifest.tables.is_empty() { BatchState::Dropped } else { BatchState::Completed };
    let record = async |connection: &mut _| {
        ledger.save_layouts(connection, &layouts).await?;
        crate::mysql::execute(connection, "BEGIN").await?;
        ledger.commit_manifest(connection, batch.id, state, &manifest, rewrite).await
    };
    connections.to.prepare_commit().await?.call(record).await?;
    Ok(manifest.tables)
}

fn lost_row_error(tracking_schema: &str, batch: &BatchRecord, job_table: &JobTable, key: &[u8]) -> BatchError {
    let (id, table, key) = (batch.id, job_table.name(), job_table.layout.key_text(key));
    BatchError::Mismatch(format!(
        "row {key} of {table} is in neither the source nor the archive, although batch {id} copied and verified it.\n\
         Something else has removed it from the archive. Put the row back in the archive from a backup of either \
         server. If you accept the loss, run this statement on the destination instead. It marks the batch as \
         completed, and `rowferry audit` will then report the row:\n\
         UPDATE {tracking_schema}.rowferry_batch SET state = 2, completed_at = UTC_TIMESTAMP() \
         WHERE id = {id} AND state = 1;"
    ))
}
