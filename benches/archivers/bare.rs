//! The baseline: one connection, two schemas on one server, INSERT … SELECT and then DELETE for each table,
//! 1,000 roots to a transaction. It verifies nothing and records nothing.

use anyhow::Result;
use itertools::Itertools;
use rowferry::config::Job;
use rowferry::graph::{Graph, ROOT, TableId};
use rowferry::mysql::{Endpoint, execute, query};

pub async fn run(source: &Endpoint, job: &Job) -> Result<()> {
    let (graph, mut connection, mut after) = (Graph::new(job), source.connect().await?, String::new());
    let (root, filter) = (&job.root_table, &job.filter);
    let is_binary =
        query(&mut connection, format!("SHOW COLUMNS FROM {root} LIKE 'id'")).await?[0].text(1).contains("binary");
    let key = if is_binary { "CONCAT('0x', HEX(id))" } else { "id" };
    loop {
        let page =
            format!("SELECT {key} FROM {root} FORCE INDEX (PRIMARY) WHERE ({filter}){after} ORDER BY id LIMIT 1000");
        let keys = query(&mut connection, page).await?;
        let Some(last) = keys.last() else { return Ok(()) };
        after = format!(" AND id > {}", last.text(0));
        let roots = keys.iter().map(|row| row.text(0)).join(",");
        let copies = graph.copy_order().map(|id| {
            format!("INSERT INTO archive.{} SELECT t.* FROM {}", graph.tables[id].name, rows_of(&graph, id, &roots))
        });
        let deletes = graph.copy_order().rev().map(|id| format!("DELETE t FROM {}", rows_of(&graph, id, &roots)));
        let (copies, deletes) = (copies.format("; "), deletes.format("; "));
        let batch =
            format!("BEGIN; SET foreign_key_checks = 0; {copies}; SET foreign_key_checks = 1; {deletes}; COMMIT");
        execute(&mut connection, batch).await?;
    }
}

/// FROM and WHERE for a table's rows, as `t`, that belong to the roots. The workloads are trees with keys named `id`.
pub fn rows_of(graph: &Graph, table: TableId, roots: &str) -> String {
    let (mut from, mut alias, mut current) = (format!("{} t", graph.tables[table].name), "t".to_owned(), table);
    while let Some(edge) = graph.edges.iter().find(|edge| edge.child == current) {
        let link = format!("{alias}.{}", edge.foreign_key[0]);
        if edge.parent == ROOT {
            return format!("{from} WHERE {link} IN ({roots})");
        }
        (alias, current) = (format!("p{}", edge.parent), edge.parent);
        from += &format!(" JOIN {} {alias} ON {alias}.id = {link}", graph.tables[current].name);
    }
    format!("{from} WHERE t.id IN ({roots})")
}
