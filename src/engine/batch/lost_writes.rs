//! Detects that the archive has lost recent writes during a run, as happens when it is reloaded from an older dump.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::archive;
use crate::error::BatchError;
use crate::locks::MAX_WORKERS;
use crate::mysql::ErrorClass;
use crate::row::KeySet;
use crate::tables::{DiscoveredRows, JobTable};

/// The key of one root from each of the latest batches. A dump that is older than a batch does not contain that root.
#[derive(Default)]
pub struct RecentCopies(RefCell<VecDeque<Vec<u8>>>);

impl RecentCopies {
    pub fn add(&self, discovered: &DiscoveredRows) {
        let mut roots = self.0.borrow_mut();
        roots.extend(discovered.root_keys().last().map(<[u8]>::to_vec));
        // One key is kept for each possible worker, so that the latest batches of all workers are covered.
        if roots.len() > MAX_WORKERS {
            roots.pop_front();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Begins a transaction in the archive, and confirms in the same request that it still has those roots.
    pub async fn begin(&self, to: &mut archive::Connection, root: &JobTable) -> Result<(), BatchError> {
        let keys: KeySet = self.0.borrow().iter().map(Vec::as_slice).collect();
        let missing = match to.begin_and_find_missing(root, &keys).await {
            Err(error) if error.is(ErrorClass::Missing) => {
                return Err(copies_lost_error(&format!("table {}", root.name())));
            }
            missing => missing?,
        };
        // A root may be missing for a good reason: another job restored it, or a newer copy replaced it.
        let histories = to.histories(root.name(), &missing, None).await?;
        match missing
            .iter()
            .zip(histories)
            .find(|(_, row_history)| row_history.removal.is_none() || !row_history.copies.is_empty())
        {
            Some((key, _)) => Err(copies_lost_error(&format!("row {} of {}", root.layout.key_text(key), root.name()))),
            None => {
                self.0.borrow_mut().retain(|key| !missing.contains(key));
                Ok(())
            }
        }
    }
}

fn copies_lost_error(what: &str) -> BatchError {
    BatchError::CopiesLost(format!(
        "the archive no longer has {what}, although this run committed copies there. It may have been reloaded from \
         an older dump, or have failed over to a server that was behind"
    ))
}
