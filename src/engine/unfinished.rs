//! Takes up the batches that earlier runs left, before a pass goes on.

use super::batch::Batch;
use super::dispatch::Work;
use super::gate::Gate;
use super::pass::Pass;
use super::retry::persist;
use super::worker::Worker;
use super::{Failure, Halt, leftover, recover};
use crate::store::{EventKind, Unfinished};

/// A conflict is final only once no other batch can be settled: that one may own the row that is in the way.
pub async fn settle_all(pass: &Pass<'_>, gate: &mut Gate) -> Result<(), Halt> {
    let mut open = pass.with_ledger(async |connection| pass.ledger.unfinished(connection, pass.source).await).await?;
    while !open.is_empty() {
        let (count, mut conflict) = (open.len(), None);
        for batch in std::mem::take(&mut open) {
            match settle(pass, &batch, gate).await {
                Err(Some(failure @ Failure::Verification(_))) => {
                    open.push(batch);
                    conflict.get_or_insert(failure);
                }
                settled => settled?,
            }
        }
        if open.len() == count && count == 1 {
            return Err(conflict);
        } else if open.len() == count {
            // Rows that have changed families can put each in the way of another. One gives its copies up, and
            // the sweep finds its roots again.
            let batch = open.remove(0);
            persist(pass.signals, pass.patience, async || leftover::settle(pass, &batch).await).await?;
        }
    }
    if pass.record.server_changed {
        pass.with_ledger(async |connection| pass.ledger.change_server(connection, pass.source).await).await?;
    }
    Ok(())
}

async fn settle(pass: &Pass<'_>, batch: &Unfinished, gate: &mut Gate) -> Result<(), Halt> {
    let id = batch.id;
    let recorded = pass.with_ledger(async |connection| pass.ledger.recorded(connection, id).await).await?;
    if recorded.pass_id == pass.record.id && batch.is_on_this_server {
        // Settling a batch deletes rows too, so it waits for whatever a new batch would wait for.
        gate.wait(pass.signals).await?;
        let roots = recover::root_keys(pass.shape.root(), &recorded).map_err(Failure::from)?;
        let mut worker = Worker::new(pass, 0);
        let settled =
            worker.work(&Work::default(), Batch { id: Some(id), undeleted: false, ..Batch::new(roots) }, drop).await;
        worker.disconnect().await;
        settled?;
    } else {
        persist(pass.signals, pass.patience, async || leftover::settle(pass, batch).await).await?;
    }
    pass.signals.note(
        EventKind::Recovered,
        format!("Settled batch {id}, which run {} left {}", recorded.run_id, recorded.state),
    );
    Ok(())
}
