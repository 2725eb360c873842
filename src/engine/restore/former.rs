//! Relations through which a job once archived rows, and which it no longer has. A root would come back without them.

use itertools::Itertools;
use serde::Deserialize;

use crate::config::{Action, Mode, Relation};
use crate::engine::Setback;
use crate::engine::claims::follows;
use crate::engine::joins::{self, End};
use crate::engine::member::Member;
use crate::engine::route::Route;
use crate::engine::session::Session;
use crate::engine::shape::{Shape, Step};
use crate::engine::survey::Refusal;
use crate::engine::walk::Harvest;
use crate::graph::{Edge, Graph, ROOT};
use crate::schema;
use crate::store::Note;

#[derive(Default)]
pub struct FormerRelations(Vec<Former>);

struct Former {
    /// Its child is a member of the shape, but not in its graph.
    step: Step,
    description: String,
    /// Whether the source still has the table, so that its rows could go back.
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
        shape: &mut Shape,
        route: &Route,
        job_id: i64,
        archive: &mut Session,
        source: &mut Session,
    ) -> Result<Self, Setback> {
        let definitions = archive.call(async |connection| route.history.definitions(connection, job_id).await).await?;
        let definitions = definitions.iter().filter_map(|text| serde_json::from_str::<Definition>(text).ok());
        let graphs = definitions.map(|own| Graph::of(&own.root_table, &own.primary_key, &own.relations)).collect_vec();
        let edges = graphs.iter().flat_map(|graph| graph.edges.iter().map(move |edge| (graph, edge)));
        let mut relations = Vec::new();
        for (graph, edge) in
            edges.filter(|(_, edge)| edge.action == Action::Move).unique_by(|(graph, edge)| graph.describe(edge))
        {
            let moving =
                |table: usize| shape.graph.find(&graph.tables[table].name).filter(|&own| shape.graph.tables[own].moves);
            // A row of the root table can be restored by itself.
            let is_lost = !follows(&shape.graph, graph, edge) && moving(edge.child) != Some(ROOT);
            let Some(parent) = moving(edge.parent).filter(|_| is_lost) else { continue };
            let node = &graph.tables[edge.child];
            let read = async |session: &mut Session, schema: &str| {
                let tables = session.call(async |connection| schema::tables(connection, schema, &[&node.name]).await);
                tables.await.map(|mut tables| tables.remove(&node.name))
            };
            let Some(table) = read(archive, &route.from.endpoint.database).await? else { continue };
            let own = &shape.members[&parent].from.table;
            let is_whole = edge.foreign_key.iter().chain(edge.matches.keys()).all(|name| table.column(name).is_some())
                && edge.references.iter().all(|name| own.column(name).is_some());
            let member = Member::new(Mode::Restore, ((table, String::new()), archive), None, &node.primary_key, &[]);
            let Some(member) = member.ok().filter(|_| is_whole) else { continue };
            let child = shape.members.keys().fold(shape.graph.tables.len(), |free, taken| free.max(taken + 1));
            shape.members.insert(child, member);
            relations.push(Former {
                step: Step::joining(Edge { parent, child, ..edge.clone() }),
                description: graph.describe(edge),
                is_restorable: read(source, &route.to.endpoint.database).await?.is_some(),
            });
        }
        Ok(Self(relations))
    }

    /// Refuses the parents of such rows. Where the rows have nowhere to go, it only notes them.
    pub async fn find(
        &self,
        archive: &mut Session,
        shape: &Shape,
        harvest: &Harvest,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<Refusal>, Setback> {
        let mut refusals = Vec::new();
        for Former { step, description, is_restorable } in &self.0 {
            let (table, name, mut places) = (step.edge.parent, shape.members[&step.edge.child].name(), Vec::new());
            let taken = shape.graph.find(name).map(|own| &harvest.keys[own]);
            let each = |parent: &[u8], child: &[u8]| {
                places.extend(
                    harvest.keys[table].place(parent).filter(|_| !taken.is_some_and(|keys| keys.contains(child))),
                );
            };
            joins::pairs(archive, shape, step, (End::Parent, &harvest.keys[table]), each).await?;
            if *is_restorable {
                let reason = format!(
                    "it has rows in the archive's {name}, and the job no longer has the relation {description}. \
                     Add that relation to the job again, and they come back with it"
                );
                refusals.extend(places.into_iter().dedup().map(|place| Refusal {
                    table,
                    place,
                    reason: reason.clone(),
                }));
            } else if !places.is_empty() {
                let text =
                    format!("The source has no table {name} that the account can see, so its rows stay in the archive");
                notes.push(Note { text, rows: places.len() as u64, is_shortfall: true });
            }
        }
        Ok(refusals)
    }
}
