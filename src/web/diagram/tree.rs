//! Unfolds the graph into a tree, and writes the labels of each box and line.

use std::collections::VecDeque;

use itertools::Itertools;

use super::Annotations;
use crate::config::{Action, Mode};
use crate::graph::{Edge, Graph, ROOT, TableId};
use crate::wording::pluralize;

/// One box, with the line that leads to it.
#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub table: TableId,
    /// The index of its parent's entry.
    pub parent: Option<usize>,
    pub depth: usize,
    pub name: String,
    /// Whether this box only refers to a table that is drawn in full elsewhere.
    pub is_reference: bool,
    pub fails: bool,
    /// The table's number of rows, or of failed checks.
    pub figure: String,
    pub key: String,
    pub order: String,
    pub blocks: bool,
    /// The labels of its line: the foreign key, and `1-N` or the like.
    pub link: String,
    pub kind: String,
}

/// Every box, parents before their children, in the order of the config file.
pub fn unfold(graph: &Graph, annotations: &Annotations) -> Vec<Entry> {
    let primary_edges = primary_edges(graph);
    let order: Vec<TableId> = graph.copy_order().collect();
    let mut entries: Vec<Entry> = Vec::new();
    let mut pending: Vec<(Option<usize>, Option<usize>)> = vec![(None, None)];
    while let Some((parent, via)) = pending.pop() {
        let edge = via.map(|via| &graph.edges[via]);
        let table = edge.map_or(ROOT, |edge| edge.child);
        let depth = parent.map_or(0, |parent| entries[parent].depth + 1);
        let mut entry = Entry { table, parent, depth, name: graph.tables[table].name.clone(), ..Entry::default() };
        if let Some(edge) = edge {
            label_line(&mut entry, graph, edge);
        }
        if via == primary_edges[table] {
            label_box(&mut entry, graph, annotations, &order);
            let children = graph.edges.iter().positions(|edge| edge.parent == table);
            pending.extend(children.rev().map(|via| (Some(entries.len()), Some(via))));
        } else {
            entry.is_reference = true;
            entry.key =
                if edge.is_some_and(|edge| edge.parent == table) { "refers to itself" } else { "same table" }.into();
        }
        entries.push(entry);
    }
    entries
}

/// Returns, for each table, the edge at which it is drawn in full: the nearest to the root, preferring `move` edges.
fn primary_edges(graph: &Graph) -> Vec<Option<usize>> {
    let mut primary_edges = vec![None; graph.tables.len()];
    let mut reached = vec![ROOT];
    for moving_only in [true, false] {
        let mut pending: VecDeque<TableId> = reached.iter().copied().collect();
        while let Some(parent) = pending.pop_front() {
            for (index, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| edge.parent == parent) {
                if edge.child != ROOT
                    && primary_edges[edge.child].is_none()
                    && (edge.action == Action::Move || !moving_only)
                {
                    primary_edges[edge.child] = Some(index);
                    reached.push(edge.child);
                    pending.push_back(edge.child);
                }
            }
        }
    }
    primary_edges
}

fn label_box(entry: &mut Entry, graph: &Graph, annotations: &Annotations, order: &[TableId]) {
    entry.key = graph.tables[entry.table].primary_key.join(", ");
    entry.order = match order.iter().position(|&table| table == entry.table) {
        Some(index) => describe_order(index, order.len(), annotations.mode),
        None => "not moved".to_owned(),
    };
    entry.figure = match (annotations.failures.get(&entry.name), annotations.rows.get(&entry.name)) {
        (Some(&failures), _) => {
            entry.fails = true;
            pluralize(failures as u64, "error")
        }
        (None, Some(&rows)) => pluralize(rows, "row"),
        (None, None) => String::new(),
    };
}

/// For example, "copied first, deleted last". `index` is the table's position in the copy order of `count` tables.
fn describe_order(index: usize, count: usize, mode: Option<Mode>) -> String {
    if count == 1 {
        return String::new();
    }
    let copied = mode.is_none_or(Mode::copies).then(|| format!("copied {}", ordinal(index + 1, count)));
    let deleted = mode.is_none_or(Mode::deletes).then(|| format!("deleted {}", ordinal(count - index, count)));
    copied.into_iter().chain(deleted).join(", ")
}

fn ordinal(number: usize, count: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        _ if number == 1 => return "first".to_owned(),
        _ if number == count => return "last".to_owned(),
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

fn label_line(entry: &mut Entry, graph: &Graph, edge: &Edge) {
    entry.blocks = edge.action == Action::Block;
    entry.link = edge.foreign_key.join(", ");
    if edge.references != graph.tables[edge.parent].primary_key {
        entry.link = format!("{} → {}", entry.link, edge.references.join(", "));
    }
    let matches = edge.matches.iter().map(|(column, value)| format!("{column}={value}"));
    let kind = if entry.blocks { "blocks".to_owned() } else { edge.dependency.to_string() };
    entry.kind = std::iter::once(kind).chain(matches).join(" · ");
}
