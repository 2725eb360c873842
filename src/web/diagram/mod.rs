//! A job's relations as an SVG tree.
//!
//! Each table is drawn in full once. Where another relation reaches it, a dashed box links to it, so no two
//! lines ever cross, however many tables there are.

mod annotations;
mod layout;
mod tree;

use askama::Template;

use super::filters;
use crate::config::Mode;
use crate::graph::{Graph, ROOT};
pub use annotations::Annotations;

/// Put it in a page as `{{ diagram|safe }}`.
#[derive(Template)]
#[template(path = "_diagram.html")]
pub struct Diagram {
    layout: layout::Layout,
    root_table: String,
    copy_order: Vec<String>,
    delete_order: Vec<String>,
    /// False for a purge, which has no copy order to show.
    copies: bool,
    has_references: bool,
    has_blockers: bool,
}

impl Diagram {
    pub fn new(graph: &Graph, annotations: &Annotations) -> Self {
        let entries = tree::unfold(graph, annotations);
        Self {
            root_table: graph.tables[ROOT].name.clone(),
            copy_order: graph.moving_names().map(str::to_owned).collect(),
            delete_order: graph.moving_names().rev().map(str::to_owned).collect(),
            copies: annotations.mode.is_none_or(Mode::copies),
            has_references: entries.iter().any(|entry| entry.is_reference),
            has_blockers: entries.iter().any(|entry| entry.blocks),
            layout: layout::place(entries),
        }
    }
}
