//! Detects INSERT triggers that are added to the archive during a run. Only SHA-256 verification would notice the
//! changes that they make to a copy.

use itertools::Itertools;

use crate::archive::Archive;
use crate::error::BatchError;
use crate::schema::{self, ChecksumQuery, Event};
use crate::session::Session;
use crate::tables::ResolvedJob;

pub async fn confirm_none(archive: &Archive, session: &mut Session, resolved: &ResolvedJob) -> Result<(), BatchError> {
    let (database, tables) = (&archive.side.endpoint.database, resolved.graph.moving_names().collect_vec());
    let query = ChecksumQuery::of_triggers(session.server.flavor, database, &tables);
    let checksum = session.call(async |connection| query.read(connection).await).await?;
    if checksum != *archive.checked_triggers.borrow() {
        let triggers = session.call(async |connection| schema::triggers(connection, database, &tables).await).await?;
        if let Some(trigger) = triggers.iter().find(|trigger| trigger.event == Event::Insert) {
            return Err(BatchError::new_trigger(trigger));
        }
        archive.checked_triggers.replace(checksum);
    }
    Ok(())
}
