//! A job's graph joined with its real tables: all that is needed to write its statements.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Setback;
use super::claims::Claim;
use super::member::{Member, Placed, describe};
use super::route::Route;
use super::session::Session;
use crate::config::{Action, Job, Mode};
use crate::graph::{Edge, Graph, ROOT, TableId};
use crate::mysql::{ident, literal};
use crate::row::{Field, Lock, Lookup, Projection, Ranges, Stride};
use crate::schema::{self, DeleteRule, Event, ForeignKey, Table};

pub struct Shape {
    pub mode: Mode,
    pub graph: Graph,
    pub members: BTreeMap<TableId, Member>,
    /// One for each relation, in the order of their child tables' groups.
    pub steps: Vec<Step>,
    pub links: Vec<Link>,
    /// The constraints that pointed into the job's tables when the run began.
    pub constraints: Vec<ForeignKey>,
    /// Only a run that restores has any.
    pub claims: Vec<Claim>,
}

/// Columns of a parent that some relation refers to.
pub struct Link {
    pub table: TableId,
    /// Places in the parent's layout.
    pub fields: Vec<usize>,
    /// The other indexes through which a constraint may look for the parent. A lock on the row itself does not keep a
    /// new child out then.
    pub guards: Vec<String>,
}

/// A relation, as statements use it.
pub struct Step {
    pub edge: Edge,
    pub link: usize,
    /// The child's columns, with the types of the parent's values.
    pub by: Vec<Field>,
    pub index: Option<String>,
    /// Whether a constraint backs it, and so keeps new children from a locked parent.
    pub backed: bool,
    /// Whether that constraint refuses to let a row that refers to itself be deleted.
    pub restricts: bool,
    matches: Option<String>,
    stride: Stride,
}

impl Shape {
    /// Without `to`, rows can be found and counted but not copied.
    pub async fn load(
        job: &Job,
        route: &Route,
        from: &mut Session,
        mut to: Option<&mut Session>,
    ) -> Result<Self, Setback> {
        let (mode, mut graph) = (route.mode, Graph::new(job));
        if mode == Mode::Restore {
            // A table that only blocks is not in the archive.
            let Graph { tables, edges, .. } = &mut graph;
            edges.retain(|edge| tables[edge.child].moves);
        }
        let ids: Vec<TableId> = graph.copy_order().chain(graph.edges.iter().map(|edge| edge.child)).unique().collect();
        let names: Vec<&str> = ids.iter().map(|&id| graph.tables[id].name.as_str()).collect();
        let moving = &names[..graph.copy_order().count()];
        let database = &route.from.endpoint.database;
        let targets = async {
            match &mut to {
                Some(to) => describe(to, &route.to.endpoint.database, moving).await,
                None => Ok(Vec::new()),
            }
        };
        let (origins, targets) = tokio::try_join!(describe(from, database, &names), targets)?;
        let (mut members, mut targets) = (BTreeMap::new(), targets.into_iter());
        for (&id, origin) in ids.iter().zip(origins) {
            if let Some(edge) = graph.edges.iter().find(|edge| edge.child == id && !graph.tables[id].moves) {
                members.insert(id, Member::blocker((origin, from), &edge.foreign_key)?);
                continue;
            }
            let referenced: Vec<&String> = graph.edges_from(id).flat_map(|edge| &edge.references).collect();
            let target = targets.next().zip(to.as_deref());
            members.insert(id, Member::new(mode, (origin, from), target, &graph.tables[id].primary_key, &referenced)?);
        }
        if let Some(to) = to.as_deref_mut().filter(|_| mode == Mode::Restore) {
            let source = &route.to.endpoint.database;
            let triggers = to.call(async |connection| schema::triggers(connection, source, moving).await).await?;
            for target in members.values_mut().filter_map(|member| member.to.as_mut()) {
                let name = &target.placed.table.name;
                target.has_triggers = triggers.iter().any(|t| t.event == Event::Insert && t.table == *name);
            }
        }
        let mut constraints = Vec::new();
        if mode.deletes_in_source() {
            constraints =
                from.call(async |connection| schema::incoming_foreign_keys(connection, database, moving).await).await?;
        }
        let mut shape =
            Self { mode, graph, members, steps: Vec::new(), links: Vec::new(), constraints, claims: Vec::new() };
        shape.add_steps(database)?;
        if let Some(to) = to.filter(|_| mode == Mode::Restore) {
            shape.add_claims(route, from, to).await?;
        }
        Ok(shape)
    }

    pub fn root(&self) -> &Member {
        &self.members[&ROOT]
    }

    /// The moving tables, parents first.
    pub fn moving(&self) -> impl DoubleEndedIterator<Item = (TableId, &Member)> {
        self.graph.copy_order().map(|id| (id, &self.members[&id]))
    }

    pub fn has_cycles(&self) -> bool {
        self.graph.groups.iter().any(|group| group.cyclic)
    }

    pub fn has_blockers(&self) -> bool {
        self.steps.iter().any(|step| step.edge.action == Action::Block)
    }

    /// Whether a row of the table can belong to two families, or keep another family back.
    pub fn is_shared(&self, table: TableId) -> bool {
        let incoming = || self.steps.iter().filter(move |step| step.edge.child == table);
        // Several parents can have the same values in columns that are not a key.
        let fans_in =
            |step: &Step| self.members[&step.edge.parent].from.table.unique_index(&step.edge.references).is_none();
        self.graph.tables[table].moves && (incoming().count() > usize::from(table != ROOT) || incoming().any(fans_in))
    }

    /// The rows that refer to given parents through a step.
    pub fn children<'a>(&'a self, step: &'a Step, projection: Projection, lock: Lock) -> Lookup<'a> {
        Lookup {
            by: &step.by,
            index: step.index.as_deref(),
            // A range would end on the first child of some other parent, and lock it.
            ranges: if lock == Lock::None { Ranges::Exact } else { Ranges::Never },
            and: step.matches.as_deref(),
            stride: &step.stride,
            ..self.members[&step.edge.child].from.access.by_key(projection, lock)
        }
    }

    /// The same in the table that rows are copied to, without locks.
    pub fn copies_of_children<'a>(&'a self, step: &'a Step) -> Lookup<'a> {
        let Placed { table, access, .. } = &self.members[&step.edge.child].target().placed;
        let index = table.lookup_index(&step.edge.foreign_key, step.edge.matches.keys());
        Lookup { access, index: index.map(|index| &*index.name), ..self.children(step, Projection::Links, Lock::None) }
    }

    fn add_steps(&mut self, database: &str) -> Result<(), Setback> {
        let group =
            |table| self.graph.groups.iter().position(|group| group.tables.contains(&table)).unwrap_or(usize::MAX);
        let mut undeclared: Vec<&ForeignKey> = self.constraints.iter().collect();
        for edge in self.graph.edges.iter().sorted_by_key(|edge| group(edge.child)) {
            let (parent, child) = (&self.members[&edge.parent], &self.members[&edge.child]);
            let fields: Vec<usize> = edge.references.iter().filter_map(|name| parent.layout.position(name)).collect();
            let is_behind = |key: &ForeignKey| is_behind(key, edge, database, child.name(), parent.name());
            let behind: Vec<&ForeignKey> = self.constraints.iter().filter(|key| is_behind(key)).collect();
            undeclared.retain(|key| !is_behind(key));
            let link = self.links.iter().position(|link| link.table == edge.parent && link.fields == fields);
            let link = link.unwrap_or_else(|| {
                self.links.push(Link { table: edge.parent, fields: fields.clone(), guards: Vec::new() });
                self.links.len() - 1
            });
            if let Some(key) = behind.first() {
                self.links[link].guards = guards(&parent.from.table, &key.referenced_columns);
            }
            let by =
                |(name, &place): (&String, &usize)| Field { name: name.clone(), ..parent.layout.fields[place].clone() };
            self.steps.push(Step {
                edge: edge.clone(),
                link,
                by: edge.foreign_key.iter().zip(&fields).map(by).collect(),
                index: child
                    .from
                    .table
                    .lookup_index(&edge.foreign_key, edge.matches.keys())
                    .map(|index| index.name.clone()),
                backed: !behind.is_empty(),
                restricts: behind.iter().any(|key| key.on_delete == DeleteRule::Restrict),
                matches: match_condition(edge, ""),
                stride: Stride::default(),
            });
        }
        // The checks have seen to this, unless the constraint came a moment after them.
        undeclared
            .first()
            .map_or(Ok(()), |key| Err(Setback::Fatal(format!("constraint {key} is not a relation of the job"))))
    }
}

impl Step {
    /// A step that is only joined, from its child, and never walked.
    pub fn joining(edge: Edge) -> Self {
        let (by, stride) = Default::default();
        Self { edge, link: 0, by, index: None, backed: true, restricts: false, matches: None, stride }
    }

    /// What joins a child to its parent, given their qualifiers.
    pub fn link_condition(&self, parent: &str, child: &str) -> String {
        let equal =
            |(own, referenced): (&String, &String)| format!("{child}{} = {parent}{}", ident(own), ident(referenced));
        let pairs = self.edge.foreign_key.iter().zip(&self.edge.references);
        pairs.map(equal).chain(match_condition(&self.edge, child)).join(" AND ")
    }
}

/// The values that complete a polymorphic link, as a condition.
pub fn match_condition(edge: &Edge, qualifier: &str) -> Option<String> {
    let terms = edge.matches.iter().map(|(column, value)| format!("{qualifier}{} = {}", ident(column), literal(value)));
    (!edge.matches.is_empty()).then(|| terms.format(" AND ").to_string())
}

pub fn is_behind(key: &ForeignKey, edge: &Edge, database: &str, child: &str, parent: &str) -> bool {
    (key.schema == database && key.table == child && key.referenced_table == parent)
        && key.columns.len() == edge.foreign_key.len()
        && key.pairs_up(&edge.foreign_key, &edge.references)
}

/// InnoDB checks a constraint in the primary key if that fits, and otherwise in any index that does.
fn guards(parent: &Table, referenced: &[String]) -> Vec<String> {
    let fitting = || parent.indexes_on(referenced);
    let in_order = |columns: &[String]| columns.iter().zip(referenced).all(|(a, b)| a.eq_ignore_ascii_case(b));
    if fitting().any(|index| index.name == "PRIMARY" && in_order(&index.columns)) {
        return Vec::new();
    }
    fitting().map(|index| index.name.clone()).collect()
}
