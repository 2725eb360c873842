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
}

impl ExistingCopies {
    pub async fn load(archive: &Rc<Archive>, resolved: &ResolvedJob) -> Result<Self, BatchError> {
        let Some(mut archive) = unless_absent(archive.open_reader().await)? else {
            return Ok(Self::default());
        };
        let mut tables = BTreeMap::new();
        for (table, source_table) in resolved.moving() {
            let Some(job_table) = archive.pair_with(source_table).await? else { continue };
            if let Some(key_range) = unless_absent(archive.key_range(&job_table, LEAF).await)?.flatten() {
                tables.insert(table, TableCopies { job_table, key_range, identical: 0, different: 0 });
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
            let keys = counter.keys(source, roots, table, &copies.key_range).await?;
            copies.compare(source, archive, &keys).await?;
        }
        Ok(())
    }

    /// Returns how many of a table's rows have an identical copy, and how many have a copy that differs.
    pub fn counts(&self, table: TableId) -> (u64, u64) {
        self.tables.get(&table).map_or((0, 0), |copies| (copies.identical, copies.different))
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
        for state in archive.compare(source, &self.job_table, keys, Lock::None).await? {
            self.identical += u64::from(state == CopyState::Identical);
            self.different += u64::from(state == CopyState::Different);
        }
        Ok(())
    }
}
