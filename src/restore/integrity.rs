//! Checks rows against the batch history. A row is restored only if it is unchanged since it was verified, and only to
//! the source that it came from.

use itertools::Itertools;

use crate::archive::{self, RowHistory, StoredRows};
use crate::config::Mode;
use crate::engine::discover::RefusedRow;
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::{KeySet, short_hash};
use crate::schema::versions_table;
use crate::session::Session;
use crate::store::{JobId, Note};
use crate::tables::{DiscoveredRows, JobTable, ResolvedJob};

pub struct Integrity {
    job_id: JobId,
    /// The source's address and schema.
    source: String,
    accepts_changed: bool,
}

/// What the batch history shows about one table's rows.
#[derive(Default)]
pub struct CheckResult {
    pub refusals: Vec<RefusedRow>,
    pub notes: Vec<Note>,
    /// The rows that only `copy-only` has copied, so that no `archive` run has relied on them to delete the original.
    pub provisional: KeySet,
    /// The rows that another source has also archived. They are its only copy, so they must be kept as versions.
    pub shared: KeySet,
}

impl Integrity {
    pub fn new(job_id: JobId, source: &str, accepts_changed: bool) -> Self {
        Self { job_id, source: source.to_owned(), accepts_changed }
    }

    pub async fn check(
        &self,
        archive: &mut archive::Connection<&mut Session>,
        resolved: &ResolvedJob,
        discovered: &DiscoveredRows,
        table: TableId,
    ) -> Result<CheckResult, BatchError> {
        let (job_table, keys, mut result) = (&resolved.tables[&table], &discovered.keys[table], CheckResult::default());
        let near = archive::near(resolved, self.job_id, discovered.root_keys());
        let histories = archive.histories(job_table.name(), keys, near.as_ref()).await?;
        for (place, (key, row_history)) in keys.iter().zip(&histories).enumerate() {
            if let Some(other) = row_history.other_source() {
                let reason = other_source(&format!("the archived row of {}", job_table.name()), other, &self.source);
                result.refusals.push(RefusedRow { table, index: place, reason });
            } else if row_history.is_provisional() {
                result.provisional.insert(key);
            } else if row_history.entries().any(|entry| entry.mode == Mode::Archive && entry.other_source.is_some()) {
                result.shared.insert(key);
            }
        }
        let name = job_table.name();
        let mut add_note = |text, rows: usize| {
            result.notes.extend((rows > 0).then_some(Note { text, rows: rows as u64, is_shortfall: false }));
        };
        let versions = versions_table(name);
        add_note(
            format!("Another source archived the same rows of {name}, so they are also kept in {versions}"),
            result.shared.len(),
        );
        let changed = self.changed(archive, job_table, keys, &histories).await?;
        if self.accepts_changed {
            add_note(
                format!(
                    "Rows of {name} have changed in the archive since they were verified, and are restored as they are \
                 now"
                ),
                changed.len(),
            );
            return Ok(result);
        }
        result.refusals.extend(changed.into_iter().map(|(place, problem)| {
            let key = job_table.layout.key_text(keys.get(place));
            let reason = format!(
                "row {key} of {name} {problem}. Put the original back from a backup of the archive, or restore the \
                 row as it is with --accept-changed"
            );
            RefusedRow { table, index: place, reason }
        }));
        Ok(result)
    }

    /// Returns the index of each row that differs from what its latest batch verified, with a description of the
    /// problem.
    async fn changed(
        &self,
        archive: &mut archive::Connection<&mut Session>,
        job_table: &JobTable,
        keys: &KeySet,
        histories: &[RowHistory],
    ) -> Result<Vec<(usize, String)>, BatchError> {
        let latest = || {
            histories.iter().enumerate().filter_map(|(index, row_history)| Some((index, row_history.copies.last()?)))
        };
        let batches = latest().map(|(_, (entry, _))| entry.batch).unique().collect_vec();
        let layouts = archive
            .with_history(async |history, connection| history.layout_ids(connection, &batches, job_table.name()).await)
            .await?;
        let mut changed = Vec::new();
        for (layout, rows) in latest().into_group_map_by(|(_, (entry, _))| layouts.get(&entry.batch)) {
            let Some(layout) = layout else { continue };
            let layout_keys: KeySet = rows.iter().map(|(index, _)| keys.get(*index)).collect();
            let stored = StoredRows { table: job_table.name(), layout_id: layout, version: None };
            let hashes = match archive.read_as_verified(stored, &layout_keys).await? {
                Ok(stored) => stored.hashes,
                Err(reason) => {
                    changed.extend(
                        rows.iter().map(|(index, _)| (*index, format!("cannot be verified, because {reason}"))),
                    );
                    continue;
                }
            };
            for ((index, (entry, checksum)), current_hash) in rows.into_iter().zip(hashes) {
                if current_hash.is_none_or(|hash| short_hash(&hash) != *checksum) {
                    changed
                        .push((index, format!("has changed in the archive since batch {} verified it", entry.batch)));
                }
            }
        }
        changed.sort_unstable();
        Ok(changed)
    }
}

/// Explains that `subject` came from the source `other`, and so is not restored to the config's source.
pub fn other_source(subject: &str, other: &str, configured: &str) -> String {
    format!(
        "{subject} came from the source {other}, but the config's source is {configured}. Restore with a config that \
         names the original source. Only if the config's source has replaced the original, run `rowferry \
         adopt-source` with this config"
    )
}
