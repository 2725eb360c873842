use itertools::Itertools;

use super::queries::timed_out;
use super::side::Side;
use crate::config::Dependency;
use crate::graph::{Edge, Graph};
use crate::mysql::{self, Connection, ErrorClass, ident, idents, qualified};

const SAMPLE_ROWS: u32 = 10_000;

/// Returns the `1-1` relations in which a parent has several children. Only relations that no unique key enforces are
/// sampled, by reading the start of their index.
pub async fn repeated_children(connection: &mut Connection, side: &Side, graph: &Graph) -> mysql::Result<Vec<Edge>> {
    let mut repeated = Vec::new();
    for edge in graph.edges.iter().filter(|edge| edge.dependency == Dependency::OneToOne) {
        let Some(sql) = sample(side, graph, edge) else { continue };
        match mysql::query(connection, sql).await {
            Ok(rows) if !rows.is_empty() => repeated.push(edge.clone()),
            Err(error) if error.class == ErrorClass::Disconnected => return Err(error),
            Err(error) if timed_out(&error) => break,
            // If the sample cannot be read, other checks report the cause.
            _ => {}
        }
    }
    Ok(repeated)
}

fn sample(side: &Side, graph: &Graph, edge: &Edge) -> Option<String> {
    let child = side.table(&graph.tables[edge.child].name)?;
    let link: Vec<_> = edge.matches.keys().chain(&edge.foreign_key).cloned().collect();
    let index = child.indexes_on(&link).find(|index| index.prefixes.is_empty()).filter(|_| !child.is_unique(&link))?;
    let columns = idents(&index.columns[..link.len()]);
    let present = edge.foreign_key.iter().map(|column| format!("{} IS NOT NULL", ident(column)));
    let matching = edge.matches.iter().map(|(column, value)| format!("{} = {}", ident(column), mysql::literal(value)));
    Some(format!(
        "SELECT 1 FROM (SELECT {columns} FROM {} FORCE INDEX ({}) WHERE {} ORDER BY {columns} LIMIT {SAMPLE_ROWS}) s \
         GROUP BY {columns} HAVING COUNT(*) > 1 LIMIT 1",
        qualified(&side.schema, &child.name),
        ident(&index.name),
        present.chain(matching).join(" AND ")
    ))
}
