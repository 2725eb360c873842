//! Unfolds the graph into a tree, and words each box and line.

use std::collections::VecDeque;

use itertools::Itertools;

use super::Marks;
use crate::config::Action;
use crate::graph::{Edge, Graph, ROOT, TableId};
use crate::wording::with_noun;

/// One box, with the line that leads to it.
#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub table: TableId,
    /// The place of its parent's entry.
    pub parent: Option<usize>,
    pub depth: usize,
    pub name: String,
    /// The table is drawn in full elsewhere.
    pub is_stand_in: bool,
    pub fails: bool,
    /// Its rows, or its failures.
    pub figure: String,
    pub key: String,
    pub order: String,
    pub blocks: bool,
    /// The labels of its line: the foreign key, and `1-N` or the like.
    pub link: String,
    pub kind: String,
}

/// Every box, parents before their children, in the order of the config file.
pub fn unfold(graph: &Graph, marks: &Marks) -> Vec<Entry> {
    let homes = homes(graph);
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
        if via == homes[table] {
            label_box(&mut entry, graph, marks, &order);
            let children = graph.edges.iter().positions(|edge| edge.parent == table);
            pending.extend(children.rev().map(|via| (Some(entries.len()), Some(via))));
        } else {
            entry.is_stand_in = true;
            entry.key =
                if edge.is_some_and(|edge| edge.parent == table) { "refers to itself" } else { "same table" }.into();
        }
        entries.push(entry);
    }
    entries
}

/// For each table, the edge at which it is drawn in full: the one nearest the root, and one that moves it if any does.
fn homes(graph: &Graph) -> Vec<Option<usize>> {
    let mut homes = vec![None; graph.tables.len()];
    let mut reached = vec![ROOT];
    for moving_only in [true, false] {
        let mut pending: VecDeque<TableId> = reached.iter().copied().collect();
        while let Some(parent) = pending.pop_front() {
            for (index, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| edge.parent == parent) {
                if edge.child != ROOT && homes[edge.child].is_none() && (edge.action == Action::Move || !moving_only) {
                    homes[edge.child] = Some(index);
                    reached.push(edge.child);
                    pending.push_back(edge.child);
                }
            }
        }
    }
    homes
}

fn label_box(entry: &mut Entry, graph: &Graph, marks: &Marks, order: &[TableId]) {
    entry.key = graph.tables[entry.table].primary_key.join(", ");
    entry.order = match order.iter().position(|&table| table == entry.table) {
        Some(place) => format!("copy {} · delete {}", place + 1, order.len() - place),
        None => "stays".to_owned(),
    };
    entry.figure = match (marks.failures.get(&entry.name), marks.rows.get(&entry.name)) {
        (Some(&failures), _) => {
            entry.fails = true;
            with_noun(failures as u64, "failure")
        }
        (None, Some(&rows)) => with_noun(rows, "row"),
        (None, None) => String::new(),
    };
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
