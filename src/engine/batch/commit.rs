//! Commits a batch's verified copies, and returns the proof that is required to delete its rows.

use crate::archive::BatchWriter;
use crate::engine::connections::Connections;
use crate::error::BatchError;
use crate::store::ledger::Rewrite;
use crate::store::{BatchId, BatchState, BatchTable, Ledger};
use crate::tables::DiscoveredRows;

/// Proof that a verified copy of every row in the batch has been committed. Only [`commit`] can create one.
pub struct Verified {
    tables: Vec<BatchTable>,
}

impl Verified {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    pub fn into_tables(self) -> Vec<BatchTable> {
        self.tables
    }
}

/// Commits the copies, and records the batch as copied.
pub async fn commit(
    Connections { from, to, .. }: &mut Connections,
    ledger: &Ledger,
    batch: BatchId,
    writer: BatchWriter<'_>,
    discovered: &DiscoveredRows,
    rewrite: Rewrite,
) -> Result<Verified, BatchError> {
    let manifest = writer.finish(to.copies(), discovered).await?;
    from.keep_alive().await?;
    let record = async |connection: &mut _| {
        ledger.commit_manifest(connection, batch, BatchState::Copied, &manifest, rewrite).await
    };
    to.prepare_commit().await?.call(record).await?;
    Ok(Verified { tables: manifest.tables })
}
