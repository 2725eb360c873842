//! Rows that a restore finds in its families, but that also belong to an archived family of another job. Each of two
//! such families would need the other first, so the row stays in the archive, and comes back with the second.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Setback;
use super::joins::{self, End};
use super::member::Member;
use super::route::Route;
use super::session::Session;
use super::shape::{Shape, Step, is_behind};
use super::walk::{Absent, Harvest};
use crate::config::Action;
use crate::graph::{Edge, Graph, ROOT, TableId};
use crate::row::{Lock, Projection, Tuples};
use crate::schema;

/// Another job's relation into one of this job's tables. A constraint backs it in the source.
pub struct Claim {
    /// Its parent is a member of the shape, but not in its graph.
    step: Step,
    /// Whether the other job also takes all that this one takes with such a row.
    takes_descendants: bool,
}

#[derive(Default)]
pub struct Claimed {
    pub rows: Absent,
    pub count: usize,
    /// Whether some row under these might not come back with them.
    pub may_strand: bool,
    /// Which rows wait for which table, for people.
    pub links: Vec<String>,
}

impl Shape {
    pub async fn add_claims(&mut self, route: &Route, from: &mut Session, to: &mut Session) -> Result<(), Setback> {
        let candidates = candidates(&self.graph, &route.jobs);
        let names: Vec<&str> =
            candidates.iter().map(|(graph, edge, ..)| graph.tables[edge.parent].name.as_str()).unique().collect();
        if names.is_empty() {
            return Ok(());
        }
        let (archive, source) = (&route.from.endpoint.database, &route.to.endpoint.database);
        let archived = from.call(async |connection| schema::tables(connection, archive, &names).await).await?;
        let live = to.call(async |connection| schema::tables(connection, source, &names).await).await?;
        let constraints =
            to.call(async |connection| schema::incoming_foreign_keys(connection, source, &names).await).await?;
        for (number, (graph, edge, child, takes_descendants)) in candidates.into_iter().enumerate() {
            let (parent, child_name) = (&graph.tables[edge.parent], &graph.tables[edge.child].name);
            let backed = constraints.iter().any(|key| is_behind(key, edge, source, child_name, &parent.name));
            let (true, Some(archived), Some(live)) = (backed, archived.get(&parent.name), live.get(&parent.name))
            else {
                continue;
            };
            let (origin, target) = ((archived.clone(), String::new()), (live.clone(), String::new()));
            // A job that cannot run has no claim, and must not stop this one.
            let Ok(member) = Member::new(self.mode, (origin, from), Some((target, to)), &parent.primary_key, &[])
            else {
                continue;
            };
            let parent = self.graph.tables.len() + number;
            self.members.insert(parent, member);
            self.claims.push(Claim { step: Step::joining(Edge { parent, child, ..edge.clone() }), takes_descendants });
        }
        Ok(())
    }
}

/// The rows of the harvest whose other parent is in the archive, and not in the source.
pub async fn find(
    archive: &mut Session,
    source: &mut Session,
    shape: &Shape,
    harvest: &Harvest,
) -> Result<Claimed, Setback> {
    let mut claimed = Claimed::default();
    for Claim { step, takes_descendants } in &shape.claims {
        let (parent, child) = (&shape.members[&step.edge.parent], step.edge.child);
        let mut children: BTreeMap<Vec<u8>, Tuples> = BTreeMap::new();
        let each = |parent: &[u8], child: &[u8]| children.entry(parent.to_vec()).or_default().push(child);
        joins::pairs(archive, shape, step, (End::Child, &harvest.keys[child]), each).await?;

        let lookup = parent.target().placed.access.by_key(Projection::Links, Lock::None);
        for key in source.present(lookup, &children.keys().map(Vec::as_slice).collect()).await?.iter() {
            children.remove(key);
        }
        for key in children.values().flat_map(Tuples::iter) {
            claimed.count += usize::from(!claimed.rows.contains(child, key));
            claimed.rows.insert(child, key);
        }
        if !children.is_empty() {
            claimed.may_strand |= !takes_descendants;
            claimed.links.push(format!("{} → {}", shape.members[&child].name(), parent.name()));
        }
    }
    Ok(claimed)
}

/// Relations from a table outside `ours` to one inside, with that table and [`Claim::takes_descendants`]. Any job that
/// moves the parent may be the one to restore it, so each of them must take the child along.
fn candidates<'a>(ours: &Graph, jobs: &'a [Graph]) -> Vec<(&'a Graph, &'a Edge, TableId, bool)> {
    let moving = |graph: &Graph, name: &str| graph.find(name).filter(|&table| graph.tables[table].moves);
    let candidate = |(graph, edge): (&'a Graph, &'a Edge)| {
        let parent = &graph.tables[edge.parent].name;
        let child = moving(ours, &graph.tables[edge.child].name).filter(|&child| child != ROOT)?;
        let takers = || jobs.iter().filter(|job| moving(job, parent).is_some());
        let all_follow = |graph: &Graph, edge: &Edge| takers().all(|job| follows(job, graph, edge));
        (moving(ours, parent).is_none() && all_follow(graph, edge))
            .then(|| (graph, edge, child, below(ours, child).into_iter().all(|edge| all_follow(ours, edge))))
    };
    let edges = jobs.iter().flat_map(|graph| graph.edges.iter().map(move |edge| (graph, edge)));
    edges.unique_by(|(graph, edge)| graph.describe(edge)).filter_map(candidate).collect()
}

/// Whether the job moves rows through a relation that another graph has.
pub fn follows(job: &Graph, graph: &Graph, edge: &Edge) -> bool {
    let here = |table: TableId| job.find(&graph.tables[table].name);
    job.edges.iter().any(|own| {
        (Some(own.parent), Some(own.child), own.action) == (here(edge.parent), here(edge.child), Action::Move)
            && (&own.foreign_key, &own.references, &own.matches) == (&edge.foreign_key, &edge.references, &edge.matches)
    })
}

/// The relations through which rows go with a row of the table.
fn below(graph: &Graph, table: TableId) -> Vec<&Edge> {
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
