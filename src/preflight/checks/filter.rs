use crate::mysql::ErrorClass;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};

const READ_ONLY_TRANSACTION: u16 = 1792;
/// Below this, a scan takes no time worth a warning.
const MANY_ROWS: u64 = 1_000;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let (subject, root) = (format!("jobs.{}.where", facts.job.name), &facts.job.root_table);
    let explained = match &facts.filter {
        None => return Vec::new(),
        Some(Ok(explained)) => explained,
        Some(Err(error)) if error.number == Some(READ_ONLY_TRANSACTION) => {
            let message =
                "The filter changes or locks data. It is evaluated several times for each row, and in previews.";
            return vec![Finding::error(Code::FilterWrites, subject, message, "Write it so that it only reads.")];
        }
        Some(Err(error)) => {
            let remedy = match error.class {
                ErrorClass::Denied => {
                    "Grant the account SELECT on every table, and EXECUTE on every function, in it.".to_owned()
                }
                _ => format!(
                    "Correct it until this runs on the source:\nSELECT 1 FROM {root} WHERE {} LIMIT 1;",
                    facts.job.filter
                ),
            };
            let message = format!("The source refuses the filter: {error}.");
            return vec![Finding::error(Code::FilterRefused, subject, message, remedy)];
        }
    };
    let warned = explained.warnings.iter().map(|warning| {
        let remedy = "See that it selects what you mean: `rowferry dry-run` counts the rows.";
        let message = format!("The source warns: {}.", without_row_value(warning, &facts.job.filter.to_string()));
        Finding::warning(Code::FilterWarning, &subject, message, remedy)
    });
    let scan = explained.scanned_rows.filter(|&rows| rows >= MANY_ROWS).map(|rows| {
        let message =
            format!("No index serves the filter, so every pass reads all of {root}: about {rows} rows, unlocked.");
        let remedy = "If that takes too long, compare a bare indexed column with a value, or bound the primary key.";
        Finding::warning(Code::FullScan, &subject, message, remedy)
    });
    warned.chain(scan).collect()
}

/// EXPLAIN reads a row that the filter names by its key, and a warning may quote that row. Findings are logged.
fn without_row_value(warning: &str, filter: &str) -> String {
    let Some((start, rest)) = warning.split_once('\'') else { return warning.to_owned() };
    let value = rest.rsplit_once("' for ").or(rest.rsplit_once('\'')).map_or(rest, |(value, _)| value);
    if filter.contains(value) { warning.to_owned() } else { format!("{start}…") }
}
