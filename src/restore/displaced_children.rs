//! Reports related rows that a restore cannot bring back. With `on_conflict: keep_both`, a child can be moved to a
//! versions table while its parent stays in the archive. The parent is then restored without it.

use std::collections::HashMap;

use crate::archive;
use crate::error::BatchError;
use crate::graph::TableId;
use crate::row::KeySet;
use crate::schema::versions_table;
use crate::session::Session;
use crate::store::Note;
use crate::tables::{DiscoveredRows, ResolvedJob};

#[derive(Default)]
pub struct Displaced(Vec<DisplacedChildren>);

/// The child rows of one relation that have been moved to the versions table.
struct DisplacedChildren {
    parent: TableId,
    table: String,
    /// For each parent's key, one entry for each moved child: the id of the last key list that was written before the
    /// move.
    moved_after: HashMap<Vec<u8>, Vec<i64>>,
}

impl Displaced {
    pub async fn load(
        archive: &mut archive::Connection<&mut Session>,
        resolved: &ResolvedJob,
    ) -> Result<Self, BatchError> {
        let with_versions =
            archive.with_history(async |history, connection| history.tables_with_versions(connection).await).await?;
        let mut relations = Vec::new();
        for step in &resolved.steps {
            let table = resolved.tables[&step.edge.child].name().to_owned();
            if !with_versions.contains(&table) {
                continue;
            }
            let versions = archive.displaced_children(resolved, step).await?;
            let parts = archive
                .with_history(async |history, connection| history.version_parts(connection, &table).await)
                .await?;
            let moved_after =
                |versions: Vec<i64>| versions.iter().filter_map(|version| parts.get(version).copied()).collect();
            let moved_after = versions.into_iter().map(|(key, versions)| (key, moved_after(versions))).collect();
            relations.push(DisplacedChildren { parent: step.edge.parent, table, moved_after });
        }
        Ok(Self(relations))
    }

    pub async fn notes(
        &self,
        archive: &mut archive::Connection<&mut Session>,
        resolved: &ResolvedJob,
        discovered: &DiscoveredRows,
    ) -> Result<Vec<Note>, BatchError> {
        let mut notes = Vec::new();
        for DisplacedChildren { parent, table, moved_after } in &self.0 {
            let keys: KeySet = discovered.keys[*parent].iter().filter(|key| moved_after.contains_key(*key)).collect();
            let histories = archive.histories(resolved.tables[parent].name(), &keys, None).await?;
            let mut rows = 0;
            for (key, row_history) in keys.iter().zip(histories) {
                // Children that were moved before this parent was archived belong to an older parent with the same key.
                let parent_archived_at = row_history.entries().next().map_or(0, |entry| entry.part);
                rows += moved_after[key].iter().filter(|&&part| part >= parent_archived_at).count() as u64;
            }
            let text = format!(
                "Related rows of {table} are not restored, because they were moved aside for newer rows with the \
                 same keys. They stay in {}, and their own related rows are not restored either",
                versions_table(table)
            );
            notes.extend((rows > 0).then_some(Note { text, rows, is_shortfall: true }));
        }
        Ok(notes)
    }
}
