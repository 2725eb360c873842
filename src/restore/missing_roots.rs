//! Reports the root rows that a restore was asked for, but that are not in the archive.

use std::rc::Rc;

use itertools::Itertools;

use crate::archive::{self, Archive, Removal};
use crate::engine::discover::WalkOptions;
use crate::error::{BatchError, SkippedRoot};
use crate::graph::ROOT;
use crate::row::{KeySet, Lock, Tuples};
use crate::session::Session;
use crate::tables::DiscoveredRows;

/// Fails with [`BatchError::Skip`] if any are missing. A root row that an earlier restore has put back in the source
/// does not count. `history` is the archive, if there are tracking tables for it.
pub async fn skip(
    history: Option<&Rc<Archive>>,
    archive: &mut Session,
    source: &mut archive::Connection,
    walk_options: WalkOptions<'_>,
    roots: &Tuples,
    discovered: &DiscoveredRows,
) -> Result<(), BatchError> {
    let is_missing = |key: &&[u8]| !discovered.keys[ROOT].contains(key) && !walk_options.is_absent(ROOT, key);
    let missing: KeySet = roots.iter().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let root = walk_options.resolved.root();
    let in_source = source.present(root, &missing, Lock::None).await?;
    let (in_source, mut restored) = (in_source.iter().collect::<KeySet>(), vec![false; missing.len()]);
    if let Some(history) = history {
        let histories = history.on(archive).histories(root.name(), &missing, None).await?;
        restored = histories
            .iter()
            .map(|row_history| row_history.copies.is_empty() && row_history.removal == Some(Removal::Restored))
            .collect();
    }
    let to_skipped = |(key, restored): (&[u8], bool)| {
        let reason = match (in_source.contains(key), restored) {
            (true, true) => return None,
            (true, false) => {
                "it is not in the archive, and the source has a row with its key, so there is nothing to restore"
            }
            (false, true) => {
                "it was restored earlier and has since left the source again, but it is not in the archive. \
                 `rowferry find` shows which runs have moved it"
            }
            (false, false) => {
                "it is in neither the archive nor the source. `rowferry find` shows which runs have moved it, if any"
            }
        };
        Some(SkippedRoot { key: key.to_vec(), reason: reason.to_owned(), transient: false })
    };
    let skipped = missing.iter().zip(restored).filter_map(to_skipped).collect_vec();
    if skipped.is_empty() { Ok(()) } else { Err(BatchError::Skip(skipped)) }
}
