//! Reads each batch's rows from wherever they are stored, and compares them with the checksum of each row and the
//! digest of each table that the batch recorded.

use std::collections::BTreeMap;

use super::removals::{Removal, Removals};
use super::{Audit, Damage};
use crate::archive::{self, Archive, RowHistory, StoredRows, VerifiedRows};
use crate::config::{Config, Mode};
use crate::error::{BatchError, Failure};
use crate::mysql::ErrorClass;
use crate::row::{Digest, KeySet, ShortHash, short_hash};
use crate::store::ledger::{CopiedBatch, KeyPart};
use crate::store::{BatchTable, Store};

/// How many keys are named for each kind of damage to a table of a batch.
const MAX_EXAMPLE_KEYS: usize = 5;

pub struct Auditor<'a> {
    store: &'a Store,
    config: &'a Config,
    audit: Audit,
    /// The schema of the previous batch's archive, and the open connection to it.
    archive: Option<(String, archive::Connection)>,
    removals: Removals,
}

/// The audit's counts for the rows of one table in one batch.
#[derive(Default)]
struct Tally {
    digest: Digest,
    intact: u64,
    versions: u64,
    restored: u64,
    /// Copies that someone deleted as outdated, and that a later batch has written again.
    rewritten: u64,
    damage: Damage,
}

impl<'a> Auditor<'a> {
    pub async fn new(store: &'a Store, config: &'a Config, audit: Audit) -> Result<Self, Failure> {
        let mut removals = Removals::default();
        removals.refresh(store).await?;
        Ok(Self { store, config, audit, archive: None, removals })
    }

    pub async fn finish(self) -> Audit {
        if let Some((_, archive)) = self.archive {
            archive.close().await;
        }
        self.audit
    }

    pub async fn batch(&mut self, batch: &CopiedBatch) -> Result<(), Failure> {
        let (parts, schema) = (self.store.inventory().keys_of(batch.id).await?, &batch.binding.archive_schema);
        if let Some((_, other)) = self.archive.take_if(|(open, _)| open != schema) {
            other.close().await;
        }
        for table in batch.tables.iter() {
            let tally = loop {
                let tally = self.table(batch, table, &parts).await?;
                // A restore may have removed the rows during the audit, so check again if there are new removals.
                if !tally.is_damaged() || !self.removals.refresh(self.store).await? {
                    break tally;
                }
            };
            let audit = &mut self.audit;
            audit.intact += if tally.damage.other.is_some() { 0 } else { tally.intact };
            (audit.versions, audit.restored) = (audit.versions + tally.versions, audit.restored + tally.restored);
            audit.damage.extend(tally.is_damaged().then_some(tally.damage));
            audit.tables.extend((!audit.tables.contains(&table.table)).then(|| table.table.clone()));
        }
        self.audit.archives.extend((!self.audit.archives.contains(schema)).then(|| schema.clone()));
        self.audit.batches += 1;
        Ok(())
    }

    async fn table(&mut self, batch: &CopiedBatch, table: &BatchTable, parts: &[KeyPart]) -> Result<Tally, Failure> {
        let damage = Damage { batch: batch.id, run: batch.run_id, table: table.table.clone(), ..Damage::default() };
        let (mut tally, mut listed) = (Tally { damage, ..Tally::default() }, 0);
        // The rows are grouped by `_rowferry_version`, with `None` for those that are still in the archive's table.
        let mut by_version: BTreeMap<Option<i64>, (KeySet, Vec<ShortHash>)> = BTreeMap::new();
        for part in parts.iter().filter(|part| part.table == table.table) {
            part.for_each(|key, checksum| {
                listed += 1;
                let version = match self.removals.after(&batch.binding.archive_schema, part, key) {
                    Some(Removal::Restored) => return tally.restored += 1,
                    Some(Removal::MovedToVersions(id)) => Some(id),
                    None => None,
                };
                let (keys, checksums) = by_version.entry(version).or_default();
                checksums.extend(keys.insert(key).then_some(checksum));
            })?;
        }
        for (version, (keys, checksums)) in by_version {
            let rows = StoredRows { table: &table.table, layout_id: &table.layout, version };
            match self.read(&batch.binding.archive_schema, rows, &keys).await? {
                Ok(stored) => {
                    let intact = self.compare(batch, &stored, &keys, &checksums, &mut tally).await?;
                    tally.intact += intact;
                    tally.versions += version.map_or(0, |_| intact);
                }
                Err(reason) => tally.damage.other = Some(reason),
            }
        }
        // The short checksums identify the damaged rows, but the table's full digest is the stronger check. It cannot
        // be used once rows have been restored or rewritten.
        let digest_differs = tally.restored + tally.rewritten == 0 && Some(tally.digest.to_string()) != table.digest;
        if !tally.is_damaged() && (digest_differs || listed != table.rows) {
            tally.damage.other = Some(
                "its rows do not match the checksum or the row count that the batch recorded in the tracking tables"
                    .to_owned(),
            );
        }
        Ok(tally)
    }

    /// Adds the changed and removed rows to the tally, and returns the number of intact rows.
    async fn compare(
        &mut self,
        batch: &CopiedBatch,
        stored: &VerifiedRows,
        keys: &KeySet,
        checksums: &[ShortHash],
        tally: &mut Tally,
    ) -> Result<u64, Failure> {
        let (_, archive) = self.archive.as_mut().expect("the rows were read from it");
        stored.hashes.iter().flatten().for_each(|hash| tally.digest.add(hash));
        let found: Vec<Option<ShortHash>> = stored.hashes.iter().map(|hash| hash.as_ref().map(short_hash)).collect();
        let mismatched: Vec<usize> = (0..keys.len()).filter(|&index| found[index] != Some(checksums[index])).collect();
        let mut rewritten = vec![false; mismatched.len()];
        if batch.mode == Mode::CopyOnly && !mismatched.is_empty() {
            let mismatched_keys = mismatched.iter().map(|&index| keys.get(index)).collect();
            let histories = archive.histories(&stored.layout.table, &mismatched_keys, None).await?;
            let is_rewritten = |row_history: &RowHistory| {
                row_history.entries().skip_while(|entry| entry.batch != batch.id).skip(1).any(|entry| !entry.found)
            };
            rewritten = histories.iter().map(is_rewritten).collect();
        }
        for (&index, is_rewritten) in mismatched.iter().zip(rewritten) {
            let Damage { changed, changed_keys, removed, removed_keys, .. } = &mut tally.damage;
            let (count, examples) =
                if found[index].is_some() { (changed, changed_keys) } else { (removed, removed_keys) };
            if is_rewritten {
                tally.rewritten += 1;
            } else {
                *count += 1;
                examples.extend((examples.len() < MAX_EXAMPLE_KEYS).then(|| stored.layout.key_text(keys.get(index))));
            }
        }
        Ok((keys.len() - mismatched.len()) as u64)
    }

    /// The inner error says why the rows cannot be read.
    async fn read(
        &mut self,
        schema: &str,
        rows: StoredRows<'_>,
        keys: &KeySet,
    ) -> Result<Result<VerifiedRows, String>, BatchError> {
        let (_, archive) = match &mut self.archive {
            Some(open) => open,
            none => match Archive::new(&self.config.with_archive(schema), None).open_reader().await {
                Err(error) if error.is(ErrorClass::Missing) => {
                    return Ok(Err(format!("table {} is missing from schema {schema}", rows.table)));
                }
                opened => none.insert((schema.to_owned(), opened?)),
            },
        };
        archive.read_as_verified(rows, keys).await
    }
}

impl Tally {
    fn is_damaged(&self) -> bool {
        self.damage.changed + self.damage.removed > 0 || self.damage.other.is_some()
    }
}
