//! A job's relations as an SVG tree.
//!
//! Each table is drawn in full once. Where another relation reaches it, a dashed stand-in points to it, so no two
//! lines ever cross, however many tables there are.

mod layout;
mod tree;

use std::collections::HashMap;

use askama::Template;

use super::filters;
use crate::graph::Graph;

/// What is known of each table, by name.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    pub rows: HashMap<String, u64>,
    /// How many checks fail.
    pub failures: HashMap<String, usize>,
}

/// Put it in a page as `{{ diagram|safe }}`.
#[derive(Template)]
#[template(path = "_diagram.html")]
pub struct Diagram {
    layout: layout::Layout,
    copy_order: Vec<String>,
    delete_order: Vec<String>,
    has_stand_ins: bool,
    has_blockers: bool,
}

impl Diagram {
    pub fn new(graph: &Graph, marks: &Marks) -> Self {
        let entries = tree::unfold(graph, marks);
        Self {
            copy_order: graph.moving_names().map(str::to_owned).collect(),
            delete_order: graph.moving_names().rev().map(str::to_owned).collect(),
            has_stand_ins: entries.iter().any(|entry| entry.is_stand_in),
            has_blockers: entries.iter().any(|entry| entry.blocks),
            layout: layout::place(entries),
        }
    }
}
