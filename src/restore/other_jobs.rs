//! Finds related rows that also belong to an archived row of another job. Such a row has two parents in the archive,
//! and the restore of each would need the other to go first. So the row stays in the archive, and is restored with the
//! second parent.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::archive;
use crate::config::Action;
use crate::error::BatchError;
use crate::graph::{Edge, Graph, ROOT, TableId};
use crate::row::{Lock, Tuples};
use crate::schema::{self, Table};
use crate::session::Session;
use crate::tables::joins::{self, End};
use crate::tables::{AbsentRows, Described, DiscoveredRows, JobTable, ResolvedJob, Step};

/// A relation of another job whose child is one of this job's tables, and which has a foreign key in the source.
struct OtherRelation {
    /// Its parent table is in [`ResolvedJob::tables`], but not in the job's graph.
    step: Step,
    /// Whether the other job also moves all the descendants that this job moves with such a row.
    takes_descendants: bool,
}

#[derive(Default)]
pub struct WaitingRows {
    pub rows: AbsentRows,
    pub count: usize,
    /// Whether a descendant of these rows might be left in the archive when the other job restores them.
    pub may_orphan: bool,
    /// The relations involved, each as `child → parent`, for the log message.
    pub links: Vec<String>,
}

#[derive(Default)]
pub struct OtherJobs(Vec<OtherRelation>);

impl OtherJobs {
    /// Adds the parent tables of those relations to the job's tables.
    pub async fn load(
        resolved: &mut ResolvedJob,
        jobs: &[Graph],
        from: &mut Session,
        to: &mut Session,
    ) -> Result<Self, BatchError> {
        let candidates = candidates(&resolved.graph, jobs);
        let names: Vec<&str> =
            candidates.iter().map(|(graph, edge, ..)| graph.tables[edge.parent].name.as_str()).unique().collect();
        if names.is_empty() {
            return Ok(Self::default());
        }
        let (archive, source) = (&from.database.clone(), &to.database.clone());
        let mut relations = Vec::new();
        let archived = from.call(async |connection| schema::tables(connection, archive, &names).await).await?;
        let in_source = to.call(async |connection| schema::tables(connection, source, &names).await).await?;
        let constraints =
            to.call(async |connection| schema::incoming_foreign_keys(connection, source, &names).await).await?;
        for (index, (graph, edge, child, takes_descendants)) in candidates.into_iter().enumerate() {
            let parent = &graph.tables[edge.parent];
            let has_constraint = constraints.iter().any(|key| graph.matches_constraint(edge, key));
            let (true, Some(archived), Some(in_source)) =
                (has_constraint, archived.get(&parent.name), in_source.get(&parent.name))
            else {
                continue;
            };
            let described =
                |table: &Table, server| Described { table: table.clone(), definition: String::new(), server };
            let (origin, target) = (described(archived, from.server), described(in_source, to.server));
            // If the other job could not restore this table, nothing should wait for it, and it must not stop this job.
            let Ok(job_table) = JobTable::new(resolved.mode, origin, Some(target), &parent.primary_key, &[]) else {
                continue;
            };
            let parent = resolved.graph.tables.len() + index;
            resolved.tables.insert(parent, job_table);
            relations
                .push(OtherRelation { step: Step::joining(Edge { parent, child, ..edge.clone() }), takes_descendants });
        }
        Ok(Self(relations))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the discovered rows whose other parent is in the archive, and not in the source.
    pub async fn waiting_rows(
        &self,
        archive: &mut Session,
        source: &mut archive::Connection,
        resolved: &ResolvedJob,
        discovered: &DiscoveredRows,
    ) -> Result<WaitingRows, BatchError> {
        let mut waiting = WaitingRows::default();
        for OtherRelation { step, takes_descendants } in &self.0 {
            let (parent, child) = (&resolved.tables[&step.edge.parent], step.edge.child);
            let mut children: BTreeMap<Vec<u8>, Tuples> = BTreeMap::new();
            let each = |parent: &[u8], child: &[u8]| children.entry(parent.to_vec()).or_default().push(child);
            joins::pairs(archive, resolved, step, End::Child, &discovered.keys[child], each).await?;

            for key in source.present(parent, &children.keys().map(Vec::as_slice).collect(), Lock::None).await?.iter() {
                children.remove(key);
            }
            for key in children.values().flat_map(Tuples::iter) {
                waiting.count += usize::from(!waiting.rows.contains(child, key));
                waiting.rows.insert(child, key);
            }
            if !children.is_empty() {
                waiting.may_orphan |= !takes_descendants;
                waiting.links.push(format!("{} → {}", resolved.tables[&child].name(), parent.name()));
            }
        }
        Ok(waiting)
    }
}

/// Returns the relations from a parent outside `this_job` to a child inside it, each with the child table and
/// [`OtherRelation::takes_descendants`]. Any job that moves the parent may be the one to restore it, so a relation
/// counts only if all of those jobs have it.
fn candidates<'a>(this_job: &Graph, jobs: &'a [Graph]) -> Vec<(&'a Graph, &'a Edge, TableId, bool)> {
    let moving = |graph: &Graph, name: &str| graph.find(name).filter(|&table| graph.tables[table].moves);
    let candidate = |(graph, edge): (&'a Graph, &'a Edge)| {
        let parent = &graph.tables[edge.parent].name;
        let child = moving(this_job, &graph.tables[edge.child].name).filter(|&child| child != ROOT)?;
        let parent_jobs = || jobs.iter().filter(|job| moving(job, parent).is_some());
        let all_follow = |graph: &Graph, edge: &Edge| parent_jobs().all(|job| follows(job, graph, edge));
        (moving(this_job, parent).is_none() && all_follow(graph, edge)).then(|| {
            (graph, edge, child, relations_below(this_job, child).into_iter().all(|edge| all_follow(this_job, edge)))
        })
    };
    let edges = jobs.iter().flat_map(|graph| graph.edges.iter().map(move |edge| (graph, edge)));
    edges.unique_by(|(graph, edge)| graph.describe(edge)).filter_map(candidate).collect()
}

/// Whether the job moves rows through a relation that another graph has.
pub fn follows(job: &Graph, graph: &Graph, edge: &Edge) -> bool {
    let in_job = |table: TableId| job.find(&graph.tables[table].name);
    job.edges.iter().any(|job_edge| {
        (Some(job_edge.parent), Some(job_edge.child), job_edge.action)
            == (in_job(edge.parent), in_job(edge.child), Action::Move)
            && (&job_edge.foreign_key, &job_edge.references, &job_edge.matches)
                == (&edge.foreign_key, &edge.references, &edge.matches)
    })
}

/// Returns the relations through which the descendants of the table's rows are moved.
fn relations_below(graph: &Graph, table: TableId) -> Vec<&Edge> {
    let (mut edges, mut tables, mut next) = (Vec::new(), vec![table], 0);
    while let Some(&table) = tables.get(next) {
        for edge in graph.edges_from(table).filter(|edge| edge.action == Action::Move) {
            edges.push(edge);
            if !tables.contains(&edge.child) {
                tables.push(edge.child);
            }
        }
        next += 1;
    }
    edges
}
