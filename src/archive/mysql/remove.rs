//! Deletes copies from the archive's tables.

use itertools::Itertools;

use crate::archive::Archive;
use crate::error::BatchError;
use crate::row::Tuples;
use crate::session::Session;
use crate::tables::{Deletion, JobTable};

const ROWS_PER_DELETE: usize = 10_000;

/// Deletes the copies with foreign key checks off, so that their children neither prevent the delete nor are deleted by
/// cascade. `originals` is the session that has locked the originals, if those locks are what makes the delete safe.
pub async fn copies(
    archive: &Archive,
    session: &mut Session,
    mut originals: Option<&mut Session>,
    copies: &[(&JobTable, Tuples)],
) -> Result<(), BatchError> {
    if copies.iter().all(|(_, keys)| keys.is_empty()) {
        return Ok(());
    }
    session.execute("SET foreign_key_checks = 0").await?;
    for (table, keys) in copies {
        for chunk in &keys.iter().chunks(ROWS_PER_DELETE) {
            let mut deletion = Deletion::default();
            deletion.add(session, &table.target().server_table.access, chunk, None).await?;
            deletion.send(session).await?;
            // This confirms that the originals are still locked. If that connection had been lost, another batch could
            // have seen these copies and deleted the originals. From here on, such a batch has to wait for this
            // transaction.
            if let Some(originals) = &mut originals {
                originals.execute("DO 0").await?;
            }
        }
    }
    session.execute(archive.foreign_key_setting()).await.map(drop)
}
