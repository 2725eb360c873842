//! Closes a batch that the current run cannot continue, because it was started in another mode, with another job
//! definition or on another server, or because it conflicts with another batch. Nothing is deleted from the server that
//! the batch read from. Its own copies are removed, and the current run selects the rows again.

use super::{DeleteStatus, Recovery, drop_batch, recover, remove_own_copies};
use crate::config::Config;
use crate::engine::connections::{Connections, Route};
use crate::error::BatchError;
use crate::locks::LockNames;
use crate::session::{Role, Session, Side};
use crate::store::ledger::{BatchEnd, BatchRecord, Completion, Timings, UnfinishedBatch};
use crate::store::{BatchState, Ledger, Progress};
use crate::tables::{JobTable, describe};

pub async fn abandon(
    config: &Config,
    names: &LockNames,
    ledger: &Ledger,
    unfinished: &UnfinishedBatch,
    progress: &Progress,
) -> Result<(), BatchError> {
    let mut session = Session::open(&Side::tracking(config), Role::Writer, None).await?;
    let batch = session.call(async |connection| ledger.batch(connection, unfinished.id).await).await?;
    session.close().await;
    let config = config.with_archive(unfinished.archive_schema.as_ref().unwrap_or(&config.tracking.database));
    let mut connections = Route::new(&config, batch.mode, Some(&ledger.source)).connect(names, 0).await?;
    let status = if unfinished.is_on_this_server { DeleteStatus::Unknown } else { DeleteStatus::OtherServer };
    let tables = read_tables(&mut connections, ledger, &batch).await?;
    let tables: Vec<&JobTable> = tables.iter().collect();
    tokio::try_join!(connections.from.execute("BEGIN"), connections.to.begin())?;
    let state = match recover(&mut connections, ledger, &batch, &tables, status).await? {
        Recovery::Closed { tables, .. } if tables.is_empty() => BatchState::Dropped,
        Recovery::Closed { .. } => BatchState::Completed,
        recovery => {
            if let Recovery::Resume(own_copies) = recovery {
                remove_own_copies(&mut connections, &own_copies, &tables, |_, _| false).await?;
            }
            drop_batch(&mut connections, ledger, batch.id).await?;
            BatchState::Dropped
        }
    };
    let batch = Some(BatchEnd { id: batch.id, state, timings: Timings::default() });
    let completion = Completion { batch, checkpoint: None, progress, skipped: &[], released: &[] };
    connections.to.tracking().call(async |connection| ledger.complete(connection, completion).await).await?;
    connections.close().await;
    Ok(())
}

/// Reads the current definitions of the batch's tables, but uses the key columns that the batch recorded.
async fn read_tables(
    Connections { from, to, .. }: &mut Connections,
    ledger: &Ledger,
    batch: &BatchRecord,
) -> Result<Vec<JobTable>, BatchError> {
    let mut tables = Vec::new();
    for table in &batch.tables {
        let layout = to.tracking().call(async |connection| ledger.layout(connection, &table.layout).await).await?;
        let origin = describe(from, &[&table.table]).await?.remove(0);
        let target = match &mut to.copies {
            Some(copies) => copies.describe(&[&table.table]).await?.pop(),
            None => None,
        };
        tables.push(JobTable::new(batch.mode, origin, target, &layout.key_names(), &[])?);
    }
    Ok(tables)
}
