//! A name that a subquery's own tables lack is taken from the row outside, without a word: where `retired` has no `id`,
//! `id IN (SELECT id FROM retired)` holds for every row.
//!
//! The server's notes on outer references do not tell such a name from a qualified one, which is meant. So each subquery
//! is prepared alone, and never run: the server then names the first column that it cannot find. That one is blanked
//! out, so that it hides no other.

use super::{Condition, answered};
use crate::config::Subquery;
use crate::mysql::{self, Connection, ErrorClass, literal};
use crate::preflight::facts::patiently;
use crate::preflight::{Code, Finding};

const UNKNOWN_COLUMN: u16 = 1054;

/// For a filter that the server accepts as a whole.
pub async fn check(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for mut subquery in condition.filter.subqueries(&condition.sql_mode) {
        while let Some((name, clause)) = unknown_column(connection, &subquery).await? {
            findings.extend((!name.contains('.')).then(|| finding(condition, &subquery, &name, &clause)));
            if name.eq_ignore_ascii_case("NULL") || !subquery.blank_out(&name, &condition.sql_mode) {
                break;
            }
        }
    }
    Ok(findings)
}

/// Its name, and the clause that has it.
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
    // Unknown column 'id' in 'field list'; recent MariaDB says 'SELECT'.
    Ok(refusal.filter(|error| error.number == Some(UNKNOWN_COLUMN)).and_then(|error| {
        let text = error.to_string();
        let (name, clause) = text.split_once('\'')?.1.rsplit_once("' in '")?;
        Some((name.to_owned(), clause.to_owned()))
    }))
}

async fn prepare(connection: &mut Connection, query: &str) -> mysql::Result<Option<mysql::Error>> {
    let sql = format!("SET @probe = {}; PREPARE probe FROM @probe", literal(query));
    Ok(answered(patiently(mysql::execute(connection, sql)).await)?.err())
}

fn finding(condition: &Condition, subquery: &Subquery, name: &str, clause: &str) -> Finding {
    let table = condition.table;
    let is_result = !subquery.follows_exists && (clause.starts_with("field list") || clause.starts_with("SELECT"));
    let message = format!(
        "A subquery's own tables have no column {name}, so the server takes it from the row outside. That can select \
         every row of {table}."
    );
    let remedy = format!("Correct the name. If the row outside is meant, name its table too, as in {table}.{name}.");
    Finding::error(Code::OuterColumn, condition.subject, message, remedy).only_if(is_result)
}
