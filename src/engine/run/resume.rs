//! Recovers the batches that earlier runs left unfinished, before the pass continues.

use super::control::Interruption;
use super::spare_session::SpareSession;
use super::start_gate::StartGate;
use super::worker::Workers;
use crate::engine::batch::Batch;
use crate::engine::discover::PendingRoots;
use crate::engine::recovery::{self, DeleteStatus};
use crate::error::Failure;
use crate::store::ledger::UnfinishedBatch;
use crate::store::{BatchState, EventKind};
use crate::tables::JobTable;

/// `abandon` closes a batch that this run cannot continue.
pub async fn recover_all(
    spare: &SpareSession<'_>,
    workers: &Workers<'_>,
    root: &JobTable,
    gate: &mut StartGate,
    abandon: impl AsyncFn(&UnfinishedBatch) -> Result<(), Interruption>,
) -> Result<(), Interruption> {
    let mut recover = async |batch: &UnfinishedBatch| {
        let record = spare.with_ledger(async |ledger, connection| ledger.batch(connection, batch.id).await).await?;
        if record.pass_id == spare.ledger.pass_id && batch.is_on_this_server {
            // Finishing a batch deletes rows too, so it waits for whatever a new batch would wait for.
            gate.wait(spare.signals).await?;
            let roots = PendingRoots::new(recovery::root_keys(root, &record)?);
            workers.finish(Batch { id: Some(batch.id), roots, delete_status: DeleteStatus::Unknown }).await?;
        } else {
            abandon(batch).await?;
        }
        let how_far = match record.state {
            BatchState::Discovered if record.mode.copies() => "before it had copied the batch's rows",
            BatchState::Copied => "after copying the batch's rows, but before marking the batch as completed",
            _ => "in the middle of that batch",
        };
        let message = format!("Recovered unfinished batch {}. Run {} ended {how_far}", batch.id, record.run_id);
        spare.signals.add_event(EventKind::Recovered, message);
        Ok(())
    };
    // A conflict is final only once no other batch can be recovered, because another batch may own the conflicting row.
    let mut unfinished = spare.with_ledger(async |ledger, connection| ledger.unfinished(connection).await).await?;
    loop {
        let (count, mut conflict) = (unfinished.len(), None);
        for batch in std::mem::take(&mut unfinished) {
            match recover(&batch).await {
                Err(Interruption::Failed(failure @ Failure::Verification(_))) => {
                    unfinished.push(batch);
                    conflict.get_or_insert(failure);
                }
                recovered => recovered?,
            }
        }
        match conflict {
            None => return Ok(()),
            Some(failure) if count == 1 => return Err(failure.into()),
            // If rows have been given another parent, every batch can conflict with some other. One batch is then
            // abandoned, which removes its copies, and the scan finds its roots again.
            Some(_) if unfinished.len() == count => abandon(&unfinished.remove(0)).await?,
            Some(_) => {}
        }
    }
}
