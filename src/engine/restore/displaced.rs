//! Under `on_conflict: keep_both`, a row can give way while its parent stays in the archive. The parent then comes back
//! without it.

use std::collections::HashMap;

use crate::engine::Setback;
use crate::engine::session::Session;
use crate::engine::setback::unless_absent;
use crate::engine::shape::Shape;
use crate::engine::trail::trails;
use crate::engine::versions::Reason;
use crate::engine::walk::Harvest;
use crate::graph::TableId;
use crate::mysql::{TextRow, ident};
use crate::row::{KeySet, Tuples, Zone};
use crate::schema::versions_table;
use crate::store::Note;
use crate::store::history::History;

#[derive(Default)]
pub struct Displaced(Vec<Children>);

/// The rows of one relation that have given way.
struct Children {
    parent: TableId,
    table: String,
    /// By the parent's key: for each, the last list of keys that was written before it moved.
    moved_after: HashMap<Vec<u8>, Vec<i64>>,
}

impl Displaced {
    pub async fn load(archive: &mut Session, shape: &Shape, history: &History) -> Result<Self, Setback> {
        let with_versions = archive.call(async |connection| history.tables_with_versions(connection).await).await?;
        let mut relations = Vec::new();
        for step in &shape.steps {
            let (parent, table) =
                (&shape.members[&step.edge.parent], shape.members[&step.edge.child].name().to_owned());
            if !with_versions.contains(&table) {
                continue;
            }
            let sql = format!(
                "SELECT v.after_part, {} FROM {} c STRAIGHT_JOIN {} p ON {} \
                 STRAIGHT_JOIN {} v ON v.id = c._rowferry_version WHERE c._rowferry_reason = '{}'",
                parent.from.access.select_key("p.", Zone::Utc),
                ident(&versions_table(&table)),
                ident(parent.name()),
                step.link_condition("p.", "c."),
                history.version_ledger(),
                Reason::Conflict
            );
            let (mut moved_after, mut key) = (HashMap::<_, Vec<_>>::new(), Tuples::default());
            let each = |answer: &TextRow| {
                key.clear();
                parent.from.access.push_key(answer, 1, &mut key)?;
                moved_after.entry(key.get(0).to_vec()).or_default().push(answer.parse(0)?);
                Ok(())
            };
            unless_absent(archive.for_each(std::iter::once(sql), each).await)?;
            relations.push(Children { parent: step.edge.parent, table, moved_after });
        }
        Ok(Self(relations))
    }

    pub async fn notes(
        &self,
        archive: &mut Session,
        shape: &Shape,
        history: &History,
        harvest: &Harvest,
    ) -> Result<Vec<Note>, Setback> {
        let mut notes = Vec::new();
        for Children { parent, table, moved_after } in &self.0 {
            let keys: KeySet = harvest.keys[*parent].iter().filter(|key| moved_after.contains_key(*key)).collect();
            let trails = trails(archive, history, shape.members[parent].name(), &keys, None).await?;
            let mut rows = 0;
            for (key, trail) in keys.iter().zip(trails) {
                // Those that moved before this parent came belong to an older one with its key.
                let came = trail.entries().next().map_or(0, |entry| entry.part);
                rows += moved_after[key].iter().filter(|&&part| part >= came).count() as u64;
            }
            let text = format!(
                "Related rows of {table} have given way to newer rows with the same keys. They stay in {}, with any rows \
                 under them, and are not restored",
                versions_table(table)
            );
            notes.extend((rows > 0).then_some(Note { text, rows, is_shortfall: true }));
        }
        Ok(notes)
    }
}
