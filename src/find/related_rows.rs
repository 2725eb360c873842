//! Reads a root row and its related rows for display. The values are shortened, and are never stored.

use itertools::Itertools;
use serde::Serialize;

use super::Place;
use crate::config::{Config, Job, Mode};
use crate::engine::discover::{RootFilter, Walk, WalkOptions};
use crate::error::{BatchError, Failure};
use crate::graph::Graph;
use crate::mysql::ident;
use crate::row::{Lock, Projection, Ranges, Tuples};
use crate::schema::{Column, Kind};
use crate::session::{Role, Session};
use crate::tables::{AbsentRows, ResolvedJob, graph_in_archive};

const MAX_ROWS: usize = 50_000;
const ROWS_SHOWN: usize = 20;
const CHARACTERS_SHOWN: usize = 120;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct RelatedRows {
    /// The tables that contain the row or its related rows, in copy order. The list is empty if the row was not found.
    pub tables: Vec<RelatedTable>,
    /// Whether counting stopped at its limit, so that there are more related rows than the counts show.
    pub cut_short: bool,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct RelatedTable {
    pub table: String,
    pub count: usize,
    pub columns: Vec<String>,
    /// The first few rows, with long values shortened. A NULL is `null`, and times are in UTC.
    pub rows: Vec<Vec<Option<String>>>,
}

pub async fn related_rows(config: &Config, job: &Job, place: Place, key: &str) -> Result<RelatedRows, Failure> {
    let mut session = Session::open(&place.side(config), Role::Scanner, None).await?;
    let graph = if place == Place::Archive { graph_in_archive(job) } else { Graph::new(job) };
    // This reads rows as `copy-only` does: it takes no locks, and ignores foreign key constraints.
    let resolved = ResolvedJob::load(Mode::CopyOnly, graph, &mut session, async |_| Ok(Vec::new())).await?;
    let (filter, absent) = (RootFilter::new(None, 0), AbsentRows::default());
    let mut root = Tuples::default();
    resolved.root().layout.parse_key(key, &mut root).map_err(Failure::Usage)?;
    let (lock, projection) = (Lock::None, Projection::Links);
    let walk_options = WalkOptions {
        resolved: &resolved,
        filter: &filter,
        lock,
        projection,
        max_rows: MAX_ROWS,
        absent: &absent,
        left_out: None,
    };
    let mut walk = Walk::start(&mut session, walk_options, &root).await?;
    let cut_short = loop {
        match walk.next(&mut session).await {
            Err(BatchError::CannotMove(_)) => break true,
            Ok(None) => break false,
            other => other?,
        };
    };
    let mut tables = Vec::new();
    for (table, job_table) in resolved.moving().filter(|&(table, _)| !walk.discovered.keys[table].is_empty()) {
        let (keys, access, columns) =
            (&walk.discovered.keys[table], &job_table.from.access, &job_table.from.table.columns);
        let select = format!(
            "SELECT 0, {} FROM {}",
            columns.iter().map(display_expression).join(", "),
            access.table_with_key_index()
        );
        let conditions = access.key_matcher(Ranges::Never).conditions(keys.iter().take(ROWS_SHOWN));
        let mut rows = Vec::new();
        let statements = conditions.iter().map(|keys| format!("{select} WHERE {}", keys.sql));
        let collect = |answer: &crate::mysql::TextRow| {
            rows.push((1..=columns.len()).map(|index| answer.optional(index).map(shorten)).collect());
            Ok(())
        };
        session.for_each(statements, collect).await?;
        let columns = columns.iter().map(|column| column.name.clone()).collect();
        tables.push(RelatedTable { table: job_table.name().to_owned(), count: keys.len(), columns, rows });
    }
    session.close().await;
    Ok(RelatedRows { tables, cut_short })
}

fn display_expression(column: &Column) -> String {
    let (name, length) = (ident(&column.name), CHARACTERS_SHOWN + 1);
    match column.kind() {
        Some(Kind::Bytes) | None => format!("CONCAT('0x', HEX(LEFT({name}, {length})))"),
        Some(Kind::Bits) => format!("CAST({name} AS UNSIGNED)"),
        _ => format!("LEFT(CAST({name} AS CHAR CHARACTER SET utf8mb4), {length})"),
    }
}

fn shorten(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(CHARACTERS_SHOWN) {
        text.replace_range(end.., "…");
    }
    text
}
