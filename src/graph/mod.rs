//! A job's tables, the relations between them, and the order in which they are copied and deleted.

use std::collections::BTreeMap;

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::config::{Action, Dependency, Job, Relation};
use crate::schema::ForeignKey;

/// A table's index in [`Graph::tables`].
pub type TableId = usize;

pub const ROOT: TableId = 0;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub primary_key: Vec<String>,
    /// Whether the job moves rows of this table. It is false for a table that is only reached through `action: block`.
    pub moves: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edge {
    pub parent: TableId,
    pub child: TableId,
    pub foreign_key: Vec<String>,
    /// The parent's columns: its primary key, unless the relation names others.
    pub references: Vec<String>,
    pub matches: BTreeMap<String, String>,
    pub action: Action,
    pub dependency: Dependency,
}

/// Tables whose rows are moved, and that must be handled together because they form a cycle. Most groups are one table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    pub tables: Vec<TableId>,
    /// Whether its tables refer to themselves or to each other. If so, the order has to be worked out from the rows'
    /// actual references.
    pub cyclic: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph {
    /// Each table once, in the order of the config file. The root table is first.
    pub tables: Vec<Node>,
    /// Each relation once, in the order of the config file.
    pub edges: Vec<Edge>,
    /// The groups, with parents before their children.
    pub groups: Vec<Group>,
}

impl Graph {
    pub fn new(job: &Job) -> Self {
        Self::of(&job.root_table, &job.primary_key, &job.relations)
    }

    pub fn of(root_table: &str, primary_key: &[String], relations: &[Relation]) -> Self {
        let root = Node { name: root_table.to_owned(), primary_key: primary_key.to_vec(), moves: true };
        let mut graph = Self { tables: vec![root], edges: Vec::new(), groups: Vec::new() };
        graph.add(ROOT, relations);
        graph.groups = graph.sorted_groups();
        graph
    }

    pub fn find(&self, name: &str) -> Option<TableId> {
        self.tables.iter().position(|table| table.name == name)
    }

    /// The tables whose rows are moved, parents first. Rows are deleted in the opposite order.
    pub fn copy_order(&self) -> impl DoubleEndedIterator<Item = TableId> {
        self.groups.iter().flat_map(|group| group.tables.iter().copied())
    }

    /// The names of the tables whose rows are moved, in copy order.
    pub fn moving_names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.copy_order().map(|table| self.tables[table].name.as_str())
    }

    pub fn edges_from(&self, parent: TableId) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.parent == parent)
    }

    /// Whether the relation joins the same tables as the foreign key constraint, by exactly the same columns.
    pub fn matches_constraint(&self, edge: &Edge, key: &ForeignKey) -> bool {
        let (child, parent) = (&self.tables[edge.child].name, &self.tables[edge.parent].name);
        !key.crosses_schemas()
            && (&key.table, &key.referenced_table) == (child, parent)
            && key.columns.len() == edge.foreign_key.len()
            && key.links_columns(&edge.foreign_key, &edge.references)
    }

    /// A relation as people write it: `items.order_id → orders`.
    pub fn describe(&self, edge: &Edge) -> String {
        let (child, parent) = (&self.tables[edge.child].name, &self.tables[edge.parent].name);
        match edge.foreign_key.as_slice() {
            [column] => format!("{child}.{column} → {parent}"),
            columns => format!("{child}({}) → {parent}", columns.join(", ")),
        }
    }

    fn add(&mut self, parent: TableId, relations: &[Relation]) {
        for relation in relations {
            let child = self.find(&relation.table).unwrap_or_else(|| {
                let (name, primary_key) = (relation.table.clone(), relation.primary_key.clone());
                self.tables.push(Node { name, primary_key, moves: false });
                self.tables.len() - 1
            });
            self.tables[child].moves |= relation.action == Action::Move;
            let edge = Edge {
                parent,
                child,
                foreign_key: relation.foreign_key.clone(),
                references: relation.references.clone().unwrap_or_else(|| self.tables[parent].primary_key.clone()),
                matches: relation.matches.clone(),
                action: relation.action,
                dependency: relation.dependency_type,
            };
            if !self.edges.contains(&edge) {
                self.edges.push(edge);
            }
            self.add(child, &relation.relations);
        }
    }

    /// Relations with `action: block` affect the order too: if the referring row is also being moved, it must be
    /// deleted before the row that it refers to.
    fn sorted_groups(&self) -> Vec<Group> {
        let mut links = DiGraph::<(), ()>::new();
        for _ in &self.tables {
            links.add_node(());
        }
        for edge in &self.edges {
            links.add_edge(NodeIndex::new(edge.parent), NodeIndex::new(edge.child), ());
        }
        let group = |component: Vec<NodeIndex>| {
            let cyclic = component.len() > 1 || links.contains_edge(component[0], component[0]);
            let mut tables: Vec<_> = component.iter().map(|node| node.index()).collect();
            tables.retain(|&table| self.tables[table].moves);
            tables.sort_unstable();
            Group { tables, cyclic }
        };
        tarjan_scc(&links).into_iter().rev().map(group).filter(|group| !group.tables.is_empty()).collect()
    }
}
