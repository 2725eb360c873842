//! Deletes a batch's rows by key, children first, within the transaction that locked them.

use super::commit::Verified;
use crate::config::Mode;
use crate::engine::discover::OrderedRows;
use crate::error::BatchError;
use crate::row::{Lock, Lookup, Projection, Tuples};
use crate::session::Session;
use crate::tables::{Deletion, DiscoveredRows, ResolvedJob};

/// Why the rows may be deleted: either their copies are committed, or the run is a purge.
#[derive(Clone, Copy)]
pub enum Permission<'a> {
    Copied(&'a Verified),
    Purge,
}

/// Returns the number of DELETE statements that were sent. The caller commits.
pub async fn delete_rows(
    from: &mut Session,
    resolved: &ResolvedJob,
    rows: &OrderedRows,
    permission: Permission<'_>,
    max_per_statement: Option<usize>,
) -> Result<u32, BatchError> {
    match permission {
        Permission::Copied(verified) => {
            assert_eq!(verified.rows(), rows.discovered.rows() as u64, "the verified rows are not those to be deleted")
        }
        Permission::Purge => assert_eq!(resolved.mode, Mode::Purge, "only a purge deletes without a copy"),
    }
    let mut deletion = Deletion::default();
    for layer in rows.layers.iter().rev() {
        deletion
            .add(from, &resolved.tables[&layer.table].from.access, layer.keys(&rows.discovered), max_per_statement)
            .await?;
    }
    deletion.send(from).await?;
    if resolved.mode.deletes_in_source() {
        confirm_no_children(from, resolved, &rows.discovered).await?;
    }
    Ok(deletion.sent)
}

/// Fails if a child row has been added since the walk. Without a foreign key, locking a parent does not prevent that.
async fn confirm_no_children(
    from: &mut Session,
    resolved: &ResolvedJob,
    discovered: &DiscoveredRows,
) -> Result<(), BatchError> {
    for step in resolved.steps.iter().filter(|step| !step.has_constraint) {
        // This is a locking read, so that it waits for a child row that is not committed yet.
        let lookup = Lookup { limit: Some(1), ..resolved.children(step, Projection::Links, Lock::Share) };
        let mut reader = lookup.read(Tuples::clone(&discovered.links[step.link]));
        while let Some(rows) = from.next_page(&mut reader).await? {
            if !rows.is_empty() {
                return Err(BatchError::Busy(format!(
                    "a related row was added while the batch was running, through {}",
                    resolved.graph.describe(&step.edge)
                )));
            }
        }
    }
    Ok(())
}
