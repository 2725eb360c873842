//! A name that a subquery's own tables lack is taken from the row outside, without a word: where `retired` has no `id`,
//! `id IN (SELECT id FROM retired)` holds for every row.
//!
//! The server's notes on outer references do not tell such a name from a qualified one, which is meant. So each subquery
//! is prepared alone, and never run: the server then names the first column that it cannot find.

use sqlx::Connection as _;

use super::{Code, Finding};
use crate::config::{Job, Subquery};
use crate::mysql::{self, Endpoint, literal};

const UNKNOWN_COLUMN: u16 = 1054;
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

/// For a filter that the source accepts as a whole.
pub async fn check(source: &Endpoint, job: &Job) -> Vec<Finding> {
    let subqueries = job.filter.subqueries();
    if subqueries.is_empty() {
        return Vec::new();
    }
    mysql::within(PATIENCE, probe(source, job, &subqueries)).await.unwrap_or_else(|error| {
        let message = format!("The filter's subqueries could not be checked: {error}.");
        vec![Finding::error(Code::Unreachable, "source", message, "Try again.")]
    })
}

async fn probe(source: &Endpoint, job: &Job, subqueries: &[Subquery<'_>]) -> mysql::Result<Vec<Finding>> {
    let (mut connection, mut findings) = (source.connect().await?, Vec::new());
    for subquery in subqueries {
        let sql = format!(
            "SET lc_messages = 'en_US', lock_wait_timeout = 2, @probe = {}; PREPARE probe FROM @probe",
            literal(subquery.text)
        );
        match mysql::execute(&mut connection, sql).await {
            Err(error) if error.is_transient() => return Err(error),
            Err(error) if error.number == Some(UNKNOWN_COLUMN) => findings.extend(finding(job, subquery, &error)),
            _ => {}
        }
    }
    connection.close().await.ok();
    Ok(findings)
}

fn finding(job: &Job, subquery: &Subquery, error: &mysql::Error) -> Option<Finding> {
    // Unknown column 'id' in 'field list'; recent MariaDB says 'SELECT'.
    let text = error.to_string();
    let (name, clause) = text.split_once('\'')?.1.rsplit_once("' in '").filter(|(name, _)| !name.contains('.'))?;
    let is_result = !subquery.follows_exists && (clause.starts_with("field list") || clause.starts_with("SELECT"));
    let message = format!(
        "A subquery's own tables have no column {name}, so the server takes it from the row outside. That can select \
         every row of {}.",
        job.root_table
    );
    let remedy =
        format!("Correct the name. If the row outside is meant, name its table too, as in {}.{name}.", job.root_table);
    Some(Finding::error(Code::OuterColumn, format!("jobs.{}.where", job.name), message, remedy).only_if(is_result))
}
