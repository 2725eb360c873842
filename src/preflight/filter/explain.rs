//! What the server says of the condition as a whole.

use super::{Condition, answered, is_failed_conversion};
use crate::mysql::{self, Connection, ErrorClass, TextRow, ident};
use crate::preflight::facts::{gave_up, patiently};
use crate::preflight::{Code, Finding};

const VIEW_NOT_SHOWN: u16 = 1345;
const READ_ONLY_TRANSACTION: u16 = 1792;
/// Below this, a scan takes no time worth a warning.
const MANY_ROWS: u64 = 1_000;

pub async fn check(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let select = format!("SELECT 1 FROM {} WHERE {}", ident(condition.table), condition.filter.condition());
    // MySQL's default format can be changed, and MariaDB reads this as a comment.
    let explain = format!("EXPLAIN /*!80000 FORMAT = TRADITIONAL */ {select}; SHOW WARNINGS");
    let mut answer = answered(patiently(mysql::query(connection, explain)).await)?;
    // An account may read a view that it may not explain.
    if answer.as_ref().is_err_and(|error| error.number == Some(VIEW_NOT_SHOWN)) {
        answer = answered(patiently(mysql::query(connection, format!("{select} LIMIT 0; SHOW WARNINGS"))).await)?;
    }
    Ok(match answer {
        Ok(rows) => rows.iter().filter_map(|row| warning(condition, row).or_else(|| scan(condition, row))).collect(),
        // The server had accepted the condition before it began the subquery that took too long.
        Err(error) if gave_up(&error) => Vec::new(),
        Err(error) => vec![refusal(condition, &error)],
    })
}

fn refusal(condition: &Condition, error: &mysql::Error) -> Finding {
    if error.number == Some(READ_ONLY_TRANSACTION) {
        let message = "The filter changes or locks data. It is evaluated several times for each row, and in previews.";
        return Finding::error(Code::FilterWrites, condition.subject, message, "Write it so that it only reads.");
    }
    let remedy = match error.class {
        ErrorClass::Denied => "Grant the account SELECT on every table, and EXECUTE on every function, in it.".into(),
        _ => format!("Correct it until the server takes it as the WHERE clause of a SELECT from {}.", condition.table),
    };
    Finding::error(Code::FilterRefused, condition.subject, format!("The server refuses the filter: {error}."), remedy)
}

/// EXPLAIN reads a row that the filter names by its key, and a warning may quote that row. Findings are logged, so
/// they quote only what the filter itself has in quotes.
fn warning(condition: &Condition, row: &TextRow) -> Option<Finding> {
    let warning = row.named("Message").filter(|_| row.named("Level").as_deref() == Some("Warning"))?;
    let (start, rest) = warning.split_once('\'').unwrap_or((&warning, ""));
    let value = rest.rsplit_once("' for ").or(rest.rsplit_once('\'')).map_or(rest, |(value, _)| value);
    let filter = condition.filter.to_string();
    let is_own = ['\'', '"'].iter().any(|quote| filter.contains(&format!("{quote}{value}{quote}")));
    let message =
        format!("The server warns: {}.", if is_own || rest.is_empty() { warning.clone() } else { format!("{start}…") });
    // A zero date or an empty text is what a filter looks for in rows that hold one.
    let is_blank = value.chars().all(|c| "0-:. ".contains(c));
    Some(if is_own && !is_blank && is_failed_conversion(row) {
        let remedy = format!("Correct '{value}': the server would go on with another value in its place.");
        Finding::error(Code::InvalidConstant, condition.subject, message, remedy)
    } else {
        let remedy = "See that it selects what you mean: `rowferry dry-run` counts the rows.";
        Finding::warning(Code::FilterWarning, condition.subject, message, remedy)
    })
}

fn scan(condition: &Condition, row: &TextRow) -> Option<Finding> {
    let is = |column: &str, value: &str| row.named(column).as_deref() == Some(value);
    let scans = is("id", "1")
        && row.named("table")?.eq_ignore_ascii_case(condition.table)
        && (is("type", "ALL") || is("type", "index"))
        && row.named("possible_keys").is_none()
        && row.named("Extra")?.contains("Using where");
    let rows = row.named("rows")?.parse::<u64>().ok().filter(|&rows| scans && rows >= MANY_ROWS)?;
    let table = condition.table;
    let message =
        format!("No index serves the filter, so every pass reads all of {table}: about {rows} rows, unlocked.");
    let remedy = "If that takes too long, compare a bare indexed column with a value, or bound the primary key.";
    Some(Finding::warning(Code::FullScan, condition.subject, message, remedy))
}
