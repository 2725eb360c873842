//! Checks the condition as a whole, by asking the server to EXPLAIN it.

use super::condition::Condition;
use super::responses::{is_failed_conversion, separate_rejection};
use crate::mysql::{self, Connection, ErrorClass, TextRow, ident};
use crate::preflight::facts::{timed_out, with_timeout};
use crate::preflight::{Code, Finding};

const VIEW_NOT_SHOWN: u16 = 1345;
const READ_ONLY_TRANSACTION: u16 = 1792;
/// A full scan of fewer rows than this is too fast to be worth a warning.
const FULL_SCAN_WARNING_ROWS: u64 = 1_000;

pub async fn check(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let select = format!("SELECT 1 FROM {} WHERE {}", ident(condition.table), condition.filter.condition());
    // The format is explicit because MySQL's default can be changed. MariaDB treats the clause as a comment.
    let explain = format!("EXPLAIN /*!80000 FORMAT = TRADITIONAL */ {select}; SHOW WARNINGS");
    let mut answer = separate_rejection(with_timeout(mysql::query(connection, explain)).await)?;
    // An account can be allowed to read a view without being allowed to EXPLAIN it.
    if answer.as_ref().is_err_and(|error| error.number == Some(VIEW_NOT_SHOWN)) {
        answer = separate_rejection(
            with_timeout(mysql::query(connection, format!("{select} LIMIT 0; SHOW WARNINGS"))).await,
        )?;
    }
    Ok(match answer {
        Ok(rows) => rows.iter().filter_map(|row| warning(condition, row).or_else(|| scan(condition, row))).collect(),
        // A subquery timed out, which means that the server had already accepted the condition.
        Err(error) if timed_out(&error) => Vec::new(),
        Err(error) => vec![refusal(condition, &error)],
    })
}

fn refusal(condition: &Condition, error: &mysql::Error) -> Finding {
    if error.number == Some(READ_ONLY_TRANSACTION) {
        let message = "The filter changes or locks data. That is unsafe, because the filter is evaluated several \
                       times for each row, and also in dry runs and previews.";
        return Finding::error(
            Code::FilterWrites,
            condition.subject,
            message,
            "Rewrite the filter so that it only reads.",
        );
    }
    let remedy = match error.class {
        ErrorClass::Denied => {
            "Grant the account SELECT on every table and EXECUTE on every function that the filter uses.".into()
        }
        _ => {
            format!("Correct the filter so that it is valid as the WHERE clause of a SELECT from {}.", condition.table)
        }
    };
    Finding::error(Code::FilterRefused, condition.subject, format!("The server rejected the filter: {error}."), remedy)
}

/// Turns a server warning into a finding. EXPLAIN reads a row that the filter selects by key, and a warning can quote
/// that row. Findings are logged, so they only quote values that appear in quotes in the filter itself.
fn warning(condition: &Condition, row: &TextRow) -> Option<Finding> {
    let warning = row.named("Message").filter(|_| row.named("Level").as_deref() == Some("Warning"))?;
    let (start, rest) = warning.split_once('\'').unwrap_or((&warning, ""));
    let value = rest.rsplit_once("' for ").or(rest.rsplit_once('\'')).map_or(rest, |(value, _)| value);
    let filter = condition.filter.to_string();
    let is_own = ['\'', '"'].iter().any(|quote| filter.contains(&format!("{quote}{value}{quote}")));
    let message = format!(
        "The server returned a warning for the filter: {}.",
        if is_own || rest.is_empty() { warning.clone() } else { format!("{start}…") }
    );
    // A zero date or an empty string is not an error, because a filter uses it to find rows that contain one.
    let is_blank = value.chars().all(|c| "0-:. ".contains(c));
    Some(if is_own && !is_blank && is_failed_conversion(row) {
        let remedy = format!("Correct '{value}'. The server would use a different value in its place.");
        Finding::error(Code::InvalidConstant, condition.subject, message, remedy)
    } else {
        let remedy = "Check that the filter selects the rows that you intend. `rowferry dry-run` counts them.";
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
    let rows = row.named("rows")?.parse::<u64>().ok().filter(|&rows| scans && rows >= FULL_SCAN_WARNING_ROWS)?;
    let table = condition.table;
    let message = format!(
        "The filter cannot use an index, so finding the matching rows reads all of {table} (about {rows} rows, \
         without locking them)."
    );
    let remedy = "If that takes too long, compare an indexed column directly with a value, or limit the range of the \
                  primary key.";
    Some(Finding::warning(Code::FullScan, condition.subject, message, remedy))
}
