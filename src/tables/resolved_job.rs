//! A job's graph combined with the definitions of its tables. This is everything needed to build its statements.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Described, JobTable, describe};
use crate::config::{Action, Job, Mode};
use crate::error::BatchError;
use crate::graph::{Edge, Graph, ROOT, TableId};
use crate::mysql::{ident, literal};
use crate::row::{Field, Lock, Lookup, PageSizer, Projection, Ranges};
use crate::schema::{self, DeleteRule, ForeignKey, Table};
use crate::session::Session;

pub struct ResolvedJob {
    pub mode: Mode,
    pub graph: Graph,
    pub tables: BTreeMap<TableId, JobTable>,
    /// There is one step for each relation, in the order of their child tables' groups.
    pub steps: Vec<Step>,
    pub links: Vec<Link>,
    /// The foreign keys that referred to the job's tables when the run began.
    pub constraints: Vec<ForeignKey>,
}

/// Columns of a parent that some relation refers to.
pub struct Link {
    pub table: TableId,
    /// The positions of the columns in the parent's layout.
    pub fields: Vec<usize>,
    /// The secondary indexes in which a foreign key check may look for the parent. If there are any, locking the row
    /// itself does not prevent a new child, so its entries in these indexes must be locked too.
    pub guard_indexes: Vec<String>,
}

/// A relation, with the details that its statements need.
pub struct Step {
    pub edge: Edge,
    /// The index in [`ResolvedJob::links`] of the columns that it refers to.
    pub link: usize,
    /// The child's columns, with the types of the parent's values.
    pub by: Vec<Field>,
    pub index: Option<String>,
    /// Whether it has a foreign key constraint, which prevents new children from being added to a locked parent.
    pub has_constraint: bool,
    /// Whether that constraint is `ON DELETE RESTRICT`, which prevents even deleting a row that refers to itself.
    pub restricts: bool,
    matches: Option<String>,
    page_sizer: PageSizer,
}

impl ResolvedJob {
    /// `targets` describes the named tables on the server that rows are copied to. If it returns no tables, rows can
    /// only be found and counted.
    pub async fn load(
        mode: Mode,
        graph: Graph,
        from: &mut Session,
        targets: impl AsyncFnOnce(&[&str]) -> Result<Vec<Described>, BatchError>,
    ) -> Result<Self, BatchError> {
        let ids: Vec<TableId> = graph.copy_order().chain(graph.edges.iter().map(|edge| edge.child)).unique().collect();
        let names: Vec<&str> = ids.iter().map(|&id| graph.tables[id].name.as_str()).collect();
        let moving = &names[..graph.copy_order().count()];
        let (origins, targets) = tokio::try_join!(describe(from, &names), targets(moving))?;
        let (mut tables, mut targets) = (BTreeMap::new(), targets.into_iter());
        for (&id, origin) in ids.iter().zip(origins) {
            if let Some(edge) = graph.edges.iter().find(|edge| edge.child == id && !graph.tables[id].moves) {
                tables.insert(id, JobTable::blocker(origin, &edge.foreign_key)?);
                continue;
            }
            let referenced: Vec<&String> = graph.edges_from(id).flat_map(|edge| &edge.references).collect();
            tables.insert(id, JobTable::new(mode, origin, targets.next(), &graph.tables[id].primary_key, &referenced)?);
        }
        let mut constraints = Vec::new();
        if mode.deletes_in_source() {
            let database = &from.database.clone();
            constraints =
                from.call(async |connection| schema::incoming_foreign_keys(connection, database, moving).await).await?;
        }
        let mut resolved = Self { mode, graph, tables, steps: Vec::new(), links: Vec::new(), constraints };
        resolved.add_steps()?;
        Ok(resolved)
    }

    pub fn root(&self) -> &JobTable {
        &self.tables[&ROOT]
    }

    /// The tables whose rows are moved, with parents before their children.
    pub fn moving(&self) -> impl DoubleEndedIterator<Item = (TableId, &JobTable)> {
        self.graph.copy_order().map(|id| (id, &self.tables[&id]))
    }

    pub fn has_cycles(&self) -> bool {
        self.graph.groups.iter().any(|group| group.cyclic)
    }

    pub fn has_blockers(&self) -> bool {
        self.steps.iter().any(|step| step.edge.action == Action::Block)
    }

    /// Whether a batch must read the links between its rows to know which can be deleted, and in what order.
    pub fn needs_row_links(&self) -> bool {
        self.has_cycles() || self.has_blockers()
    }

    pub fn has_shared_rows(&self) -> bool {
        self.graph.copy_order().any(|table| self.is_shared(table))
    }

    /// Whether a row of the table can belong to two root rows, or belong to one and block another.
    pub fn is_shared(&self, table: TableId) -> bool {
        let incoming = || self.steps.iter().filter(move |step| step.edge.child == table);
        // Several parents can have the same values in columns that are not a key.
        let has_many_parents =
            |step: &Step| self.tables[&step.edge.parent].from.table.unique_index(&step.edge.references).is_none();
        self.graph.tables[table].moves
            && (incoming().count() > usize::from(table != ROOT) || incoming().any(has_many_parents))
    }

    /// Returns the lookup for the rows that refer to given parents through a relation.
    pub fn children<'a>(&'a self, step: &'a Step, projection: Projection, lock: Lock) -> Lookup<'a> {
        Lookup {
            by: &step.by,
            index: step.index.as_deref(),
            // A locking range scan would also lock the first child of the next parent.
            ranges: if lock == Lock::None { Ranges::Exact } else { Ranges::Never },
            and: step.matches.as_deref(),
            page_sizer: &step.page_sizer,
            ..self.tables[&step.edge.child].from.access.by_key(projection, lock)
        }
    }

    fn add_steps(&mut self) -> Result<(), BatchError> {
        let group =
            |table| self.graph.groups.iter().position(|group| group.tables.contains(&table)).unwrap_or(usize::MAX);
        let mut undeclared: Vec<&ForeignKey> = self.constraints.iter().collect();
        for edge in self.graph.edges.iter().sorted_by_key(|edge| group(edge.child)) {
            let (parent, child) = (&self.tables[&edge.parent], &self.tables[&edge.child]);
            let fields: Vec<usize> = edge.references.iter().filter_map(|name| parent.layout.position(name)).collect();
            let matches = |key: &ForeignKey| self.graph.matches_constraint(edge, key);
            let backing: Vec<&ForeignKey> = self.constraints.iter().filter(|key| matches(key)).collect();
            undeclared.retain(|key| !matches(key));
            let link = self.links.iter().position(|link| link.table == edge.parent && link.fields == fields);
            let link = link.unwrap_or_else(|| {
                self.links.push(Link { table: edge.parent, fields: fields.clone(), guard_indexes: Vec::new() });
                self.links.len() - 1
            });
            if let Some(key) = backing.first() {
                self.links[link].guard_indexes = guard_indexes(&parent.from.table, &key.referenced_columns);
            }
            let by = |(name, &position): (&String, &usize)| Field {
                name: name.clone(),
                ..parent.layout.fields[position].clone()
            };
            self.steps.push(Step {
                edge: edge.clone(),
                link,
                by: edge.foreign_key.iter().zip(&fields).map(by).collect(),
                index: child
                    .from
                    .table
                    .lookup_index(&edge.foreign_key, edge.matches.keys())
                    .map(|index| index.name.clone()),
                has_constraint: !backing.is_empty(),
                restricts: backing.iter().any(|key| key.on_delete == DeleteRule::Restrict),
                matches: match_condition(edge, ""),
                page_sizer: PageSizer::default(),
            });
        }
        // The preflight checks reject an undeclared foreign key, so this one must have been added just after them.
        undeclared.first().map_or(Ok(()), |key| {
            Err(BatchError::Fatal(format!(
                "constraint {key} is not a relation of the job. Run `rowferry validate` to see how to declare it"
            )))
        })
    }
}

impl Step {
    /// Creates a step that is used only in joins, and that a walk never follows.
    pub fn joining(edge: Edge) -> Self {
        let (by, page_sizer) = Default::default();
        Self { edge, link: 0, by, index: None, has_constraint: true, restricts: false, matches: None, page_sizer }
    }

    /// Returns the SQL condition that joins a child to its parent, given the qualifiers of the two tables.
    pub fn link_condition(&self, parent: &str, child: &str) -> String {
        let equal = |(column, referenced): (&String, &String)| {
            format!("{child}{} = {parent}{}", ident(column), ident(referenced))
        };
        let pairs = self.edge.foreign_key.iter().zip(&self.edge.references);
        pairs.map(equal).chain(match_condition(&self.edge, child)).join(" AND ")
    }
}

/// Returns the SQL condition for the fixed values of a polymorphic relation, if it has any.
pub fn match_condition(edge: &Edge, qualifier: &str) -> Option<String> {
    let terms = edge.matches.iter().map(|(column, value)| format!("{qualifier}{} = {}", ident(column), literal(value)));
    (!edge.matches.is_empty()).then(|| terms.format(" AND ").to_string())
}

/// The job's graph as it applies to the archive, which has no rows of the tables that only block.
pub fn graph_in_archive(job: &Job) -> Graph {
    let mut graph = Graph::new(job);
    let Graph { tables, edges, .. } = &mut graph;
    edges.retain(|edge| tables[edge.child].moves);
    graph
}

/// Returns a placeholder for a condition on a list of keys, for statements that are shown to users.
pub fn key_placeholder(fields: &[Field], qualifier: &str) -> String {
    match fields {
        [field] => format!("{} IN (…)", field.column(qualifier)),
        _ => format!("({} OR …)", fields.iter().map(|field| format!("{} = …", field.column(qualifier))).join(" AND ")),
    }
}

/// InnoDB checks a foreign key in the primary key if that starts with the referenced columns, and otherwise in any
/// index that does.
fn guard_indexes(parent: &Table, referenced: &[String]) -> Vec<String> {
    let usable = || parent.indexes_on(referenced);
    let in_order = |columns: &[String]| columns.iter().zip(referenced).all(|(a, b)| a.eq_ignore_ascii_case(b));
    if usable().any(|index| index.name == "PRIMARY" && in_order(&index.columns)) {
        return Vec::new();
    }
    usable().map(|index| index.name.clone()).collect()
}
