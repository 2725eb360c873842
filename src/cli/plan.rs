use itertools::Itertools;
use serde_json::{Value, json};

use super::{Globals, Outcome};
use crate::config::{Action, Config, Job};
use crate::graph::{Edge, Graph, ROOT, TableId};

/// Print a job's relation tree, copy order and delete order (does not connect to a database)
#[derive(clap::Args)]
pub struct Args;

pub async fn run(_: Args, globals: &Globals) -> Outcome {
    let config = Config::load_without_secrets(&globals.config)?;
    let job = globals.job(&config)?;
    let graph = Graph::new(job);
    globals.report(&data(job, &graph), || text(job, &graph))
}

fn data(job: &Job, graph: &Graph) -> Value {
    let relation = |edge: &Edge| {
        json!({
            "parent": graph.tables[edge.parent].name,
            "table": graph.tables[edge.child].name,
            "primary_key": graph.tables[edge.child].primary_key,
            "foreign_key": edge.foreign_key,
            "references": edge.references,
            "match": edge.matches,
            "action": edge.action,
            "dependency_type": edge.dependency,
        })
    };
    json!({
        "job": job.name,
        "root_table": job.root_table,
        "primary_key": job.primary_key,
        "where": job.filter,
        "relations": graph.edges.iter().map(relation).collect_vec(),
        "copy_order": graph.moving_names().collect_vec(),
        "delete_order": graph.moving_names().rev().collect_vec(),
    })
}

fn text(job: &Job, graph: &Graph) -> String {
    let mut lines = vec![format!("Job {}: rows of {} where {}\n", job.name, job.root_table, job.filter)];
    lines.push(format!("{} ({})", job.root_table, job.primary_key.join(", ")));
    draw(graph, ROOT, "", &mut vec![ROOT], &mut lines);
    lines.push(format!("\nCopy order:   {}", graph.moving_names().join(", ")));
    lines.push(format!("Delete order: {}", graph.moving_names().rev().join(", ")));
    for group in graph.groups.iter().filter(|group| group.cyclic) {
        let tables = group.tables.iter().map(|&table| &graph.tables[table].name).join(", ");
        lines.push(format!(
            "Rows of {tables} can refer to each other, so each row is deleted before the rows that it refers to."
        ));
    }
    lines.join("\n")
}

/// A table's own relations are drawn under its first appearance only.
fn draw(graph: &Graph, parent: TableId, indent: &str, drawn: &mut Vec<TableId>, lines: &mut Vec<String>) {
    let mut edges = graph.edges_from(parent).peekable();
    while let Some(edge) = edges.next() {
        let (branch, stem) = if edges.peek().is_some() { ("├─", "│  ") } else { ("└─", "   ") };
        let (child, is_repeated) = (&graph.tables[edge.child], drawn.contains(&edge.child));
        let mut facts = vec![format!("{} → {}", edge.foreign_key.join(", "), edge.references.join(", "))];
        facts.extend(edge.matches.iter().map(|(column, value)| format!("{column} = {value:?}")));
        facts.push(edge.dependency.to_string());
        if edge.action == Action::Block {
            let root = &graph.tables[ROOT].name;
            facts.push(format!("blocks: a row that stays in this table causes a row of {root} to be skipped"));
        } else if is_repeated {
            facts.push("its relations are shown above".to_owned());
        }
        lines.push(format!("{indent}{branch} {} ({})  {}", child.name, child.primary_key.join(", "), facts.join("; ")));
        if edge.action == Action::Move && !is_repeated {
            drawn.push(edge.child);
            draw(graph, edge.child, &format!("{indent}{stem}"), drawn, lines);
        }
    }
}
