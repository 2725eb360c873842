//! Counts the rows that already have an identical copy in the archive, by the comparison that a run makes.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::join_counts::{JoinCounter, LEAF};
use crate::archive::{self, Archive, CopyState};
use crate::error::{BatchError, unless_absent};
use crate::graph::TableId;
use crate::row::{KeySet, Lock, Tuples};
use crate::session::Session;
use crate::tables::{DiscoveredRows, JobTable, ResolvedJob};

/// What a plan's count finds out about copies.
pub enum CopyCheck {
    /// It counts the copies in every table.
    Count,
    /// It counts the copies in these tables only, and also collects the keys of their rows that have no identical copy.
    ListUncopied(Vec<String>),
}

#[derive(Default)]
pub struct ExistingCopies {
    archive: Option<archive::Connection>,
    /// This has only the tables that exist in the archive, have every column there, and are not empty.
    tables: BTreeMap<TableId, TableCopies>,
}

struct TableCopies {
    job_table: JobTable,
    /// An SQL condition on [`LEAF`] that excludes keys outside the range that the archive has.
    key_range: String,
    identical: u64,
    different: u64,
    /// The keys of the rows that have no identical copy, if they are being collected.
    uncopied: Option<Tuples>,
}

impl ExistingCopies {
    pub async fn load(archive: &Rc<Archive>, resolved: &ResolvedJob, check: &CopyCheck) -> Result<Self, BatchError> {
        let Some(mut archive) = unless_absent(archive.open_reader().await)? else {
            return Ok(Self::default());
        };
        let mut tables = BTreeMap::new();
        for (table, source_table) in resolved.moving() {
            let uncopied = match check {
                CopyCheck::Count => None,
                CopyCheck::ListUncopied(names) if names.iter().any(|name| name == source_table.name()) => {
                    Some(Tuples::default())
                }
                CopyCheck::ListUncopied(_) => continue,
            };
            let Some(job_table) = archive.pair_with(source_table).await? else { continue };
            if let Some(key_range) = unless_absent(archive.key_range(&job_table, LEAF).await)?.flatten() {
                tables.insert(table, TableCopies { job_table, key_range, identical: 0, different: 0, uncopied });
            }
        }
        Ok(Self { archive: Some(archive), tables })
    }

    pub async fn compare_discovered(
        &mut self,
        source: &mut Session,
        discovered: &DiscoveredRows,
    ) -> Result<(), BatchError> {
        let Some(archive) = &mut self.archive else { return Ok(()) };
        for (&table, copies) in &mut self.tables {
            copies.compare(source, archive, &discovered.keys[table]).await?;
        }
        Ok(())
    }

    pub async fn compare_by_joins(
        &mut self,
        source: &mut Session,
        counter: &JoinCounter<'_>,
        roots: &Tuples,
    ) -> Result<(), BatchError> {
        let Some(archive) = &mut self.archive else { return Ok(()) };
        for (&table, copies) in &mut self.tables {
            let wanted = if copies.uncopied.is_some() { "TRUE" } else { &copies.key_range };
            let keys = counter.keys(source, roots, table, wanted).await?;
            copies.compare(source, archive, &keys).await?;
        }
        Ok(())
    }

    /// Returns how many of a table's rows have an identical copy, and how many have a copy that differs.
    pub fn counts(&self, table: TableId) -> (u64, u64) {
        self.tables.get(&table).map_or((0, 0), |copies| (copies.identical, copies.different))
    }

    /// Returns the keys that have been collected since the last call, with the name of their table.
    pub fn take_uncopied(&mut self) -> Vec<(String, Tuples)> {
        let take = |copies: &mut TableCopies| {
            let keys = copies.uncopied.as_mut().filter(|keys| !keys.is_empty())?;
            Some((copies.job_table.name().to_owned(), std::mem::take(keys)))
        };
        self.tables.values_mut().filter_map(take).collect()
    }

    pub async fn close(self) {
        if let Some(archive) = self.archive {
            archive.close().await;
        }
    }
}

impl TableCopies {
    async fn compare(
        &mut self,
        source: &mut Session,
        archive: &mut archive::Connection,
        keys: &KeySet,
    ) -> Result<(), BatchError> {
        let states = archive.compare(source, &self.job_table, keys, Lock::None).await?;
        for (key, state) in keys.iter().zip(states) {
            self.identical += u64::from(state == CopyState::Identical);
            self.different += u64::from(state == CopyState::Different);
            if let Some(uncopied) = self.uncopied.as_mut().filter(|_| state != CopyState::Identical) {
                uncopied.push(key);
            }
        }
        Ok(())
    }
}
