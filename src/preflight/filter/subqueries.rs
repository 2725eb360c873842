//! Finds columns that a subquery takes from the outer query by accident. If a subquery's own tables do not have a
//! column, the server silently uses the outer row's. So if `retired` has no `id`, then `id IN (SELECT id FROM retired)`
//! is true for every row.
//!
//! The server's notes about outer references do not distinguish such a name from a qualified one, which is intentional.
//! So each subquery is prepared on its own, without being run, and the server reports the first column that it cannot
//! find. That column is then blanked out, so that the next one is reported.

use super::condition::Condition;
use super::responses::separate_rejection;
use crate::config::Subquery;
use crate::mysql::{self, Connection, ErrorClass, literal};
use crate::preflight::facts::with_timeout;
use crate::preflight::{Code, Finding};

const UNKNOWN_COLUMN: u16 = 1054;

/// Only call this for a filter that the server accepts as a whole.
pub async fn check(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for mut subquery in condition.filter.subqueries(&condition.sql_mode) {
        while let Some((name, clause)) = unknown_column(connection, &subquery).await? {
            findings.extend((!name.contains('.')).then(|| finding(condition, &subquery, &name, &clause)));
            if name.eq_ignore_ascii_case("NULL") || !subquery.replace_with_null(&name, &condition.sql_mode) {
                break;
            }
        }
    }
    Ok(findings)
}

/// Returns the first column that the subquery's own tables do not have, and the clause that it is in.
async fn unknown_column(
    connection: &mut Connection,
    subquery: &Subquery<'_>,
) -> mysql::Result<Option<(String, String)>> {
    let mut refusal = prepare(connection, &subquery.text).await?;
    if !subquery.with.is_empty()
        && refusal.as_ref().is_some_and(|e| matches!(e.class, ErrorClass::Missing | ErrorClass::Denied))
    {
        refusal = prepare(connection, &format!("{} SELECT EXISTS ({})", subquery.with, subquery.text)).await?;
    }
    // The error reads "Unknown column 'id' in 'field list'". Recent versions of MariaDB say 'SELECT' instead of 'field
    // list'.
    Ok(refusal.filter(|error| error.number == Some(UNKNOWN_COLUMN)).and_then(|error| {
        let text = error.to_string();
        let (name, clause) = text.split_once('\'')?.1.rsplit_once("' in '")?;
        Some((name.to_owned(), clause.to_owned()))
    }))
}

async fn prepare(connection: &mut Connection, query: &str) -> mysql::Result<Option<mysql::Error>> {
    let sql = format!("SET @probe = {}; PREPARE probe FROM @probe", literal(query));
    Ok(separate_rejection(with_timeout(mysql::execute(connection, sql)).await)?.err())
}

fn finding(condition: &Condition, subquery: &Subquery, name: &str, clause: &str) -> Finding {
    let table = condition.table;
    let is_result = !subquery.follows_exists && (clause.starts_with("field list") || clause.starts_with("SELECT"));
    let message = format!(
        "The tables in a subquery have no column {name}, so the server uses the column of the outer query instead. \
         The filter may therefore select every row of {table}."
    );
    let remedy = format!(
        "Correct the column name. If you mean the outer query's column, qualify it with its table, as in \
         {table}.{name}."
    );
    Finding::error(Code::OuterColumn, condition.subject, message, remedy).error_if(is_result)
}
