//! Finds relations through which a job once archived rows, but which it no longer declares. A root row would be
//! restored without those rows.

use itertools::Itertools;
use serde::Deserialize;

use super::other_jobs::follows;
use crate::archive;
use crate::config::{Action, Mode, Relation};
use crate::engine::discover::RefusedRow;
use crate::error::BatchError;
use crate::graph::{Edge, Graph, ROOT};
use crate::schema;
use crate::session::Session;
use crate::store::{JobId, Note};
use crate::tables::joins::{self, End};
use crate::tables::{Described, DiscoveredRows, JobTable, ResolvedJob, Step};

#[derive(Default)]
pub struct FormerRelations(Vec<FormerRelation>);

struct FormerRelation {
    /// Its child table is in [`ResolvedJob::tables`], but not in the job's graph.
    step: Step,
    description: String,
    /// Whether the source still has the child table, so that its rows could be restored.
    is_restorable: bool,
}

#[derive(Deserialize)]
struct Definition {
    root_table: String,
    primary_key: Vec<String>,
    relations: Vec<Relation>,
}

impl FormerRelations {
    pub async fn load(
        resolved: &mut ResolvedJob,
        job_id: JobId,
        archive: &mut archive::Connection<&mut Session>,
        source: &mut Session,
    ) -> Result<Self, BatchError> {
        let definitions =
            archive.with_history(async |history, connection| history.definitions(connection, job_id).await).await?;
        let definitions = definitions.iter().filter_map(|text| serde_json::from_str::<Definition>(text).ok());
        let graphs = definitions.map(|job| Graph::of(&job.root_table, &job.primary_key, &job.relations)).collect_vec();
        let edges = graphs.iter().flat_map(|graph| graph.edges.iter().map(move |edge| (graph, edge)));
        let mut relations = Vec::new();
        for (graph, edge) in
            edges.filter(|(_, edge)| edge.action == Action::Move).unique_by(|(graph, edge)| graph.describe(edge))
        {
            let moving = |table: usize| {
                resolved.graph.find(&graph.tables[table].name).filter(|&id| resolved.graph.tables[id].moves)
            };
            // A row of the root table can be restored by itself.
            let is_removed = !follows(&resolved.graph, graph, edge) && moving(edge.child) != Some(ROOT);
            let Some(parent) = moving(edge.parent).filter(|_| is_removed) else { continue };
            let node = &graph.tables[edge.child];
            let read = async |session: &mut Session| {
                let schema = &session.database.clone();
                let tables = session.call(async |connection| schema::tables(connection, schema, &[&node.name]).await);
                tables.await.map(|mut tables| tables.remove(&node.name))
            };
            let Some(table) = read(archive.session()).await? else { continue };
            let parent_table = &resolved.tables[&parent].from.table;
            let has_all_columns =
                edge.foreign_key.iter().chain(edge.matches.keys()).all(|name| table.column(name).is_some())
                    && edge.references.iter().all(|name| parent_table.column(name).is_some());
            let described = Described { table, definition: String::new(), server: archive.session().server };
            let job_table = JobTable::new(Mode::Restore, described, None, &node.primary_key, &[]);
            let Some(job_table) = job_table.ok().filter(|_| has_all_columns) else { continue };
            let child = resolved.tables.keys().fold(resolved.graph.tables.len(), |free, used| free.max(used + 1));
            resolved.tables.insert(child, job_table);
            relations.push(FormerRelation {
                step: Step::joining(Edge { parent, child, ..edge.clone() }),
                description: graph.describe(edge),
                is_restorable: read(source).await?.is_some(),
            });
        }
        Ok(Self(relations))
    }

    /// Refuses to restore the parents of such rows. If the source has no table for the rows, it only adds a note.
    pub async fn find(
        &self,
        archive: &mut Session,
        resolved: &ResolvedJob,
        discovered: &DiscoveredRows,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<RefusedRow>, BatchError> {
        let mut refusals = Vec::new();
        for FormerRelation { step, description, is_restorable } in &self.0 {
            let (table, name, mut parent_indexes) =
                (step.edge.parent, resolved.tables[&step.edge.child].name(), Vec::new());
            let discovered_children = resolved.graph.find(name).map(|id| &discovered.keys[id]);
            let each = |parent: &[u8], child: &[u8]| {
                parent_indexes.extend(
                    discovered.keys[table]
                        .index_of(parent)
                        .filter(|_| !discovered_children.is_some_and(|keys| keys.contains(child))),
                );
            };
            joins::pairs(archive, resolved, step, End::Parent, &discovered.keys[table], each).await?;
            if *is_restorable {
                let reason = format!(
                    "it has related rows in the archive's table {name}, but the job no longer has the relation \
                     {description}. Add that relation to the job again, so that they are restored with it"
                );
                refusals.extend(parent_indexes.into_iter().dedup().map(|place| RefusedRow {
                    table,
                    index: place,
                    reason: reason.clone(),
                }));
            } else if !parent_indexes.is_empty() {
                let text = format!(
                    "The source has no table {name}, or the account cannot see it, so that table's rows stay in \
                         the archive"
                );
                notes.push(Note { text, rows: parent_indexes.len() as u64, is_shortfall: true });
            }
        }
        Ok(refusals)
    }
}
