//! The checks of a condition. Unlike the others, they ask the server as they go, since only it can read SQL.

mod constants;
mod explain;
mod subqueries;
mod types;

use sqlx::Connection as _;

use super::facts::{bounded_waits, patiently};
use super::{Code, Finding};
use crate::config::Filter;
use crate::mysql::{self, Connection, Endpoint, Server};

/// A condition on one table of the connection's schema.
struct Condition<'a> {
    /// Where it was written.
    subject: &'a str,
    table: &'a str,
    filter: &'a Filter,
    sql_mode: String,
}

/// A condition that could not be checked is an error too.
pub async fn check(endpoint: &Endpoint, table: &str, filter: &Filter, subject: &str) -> Vec<Finding> {
    let checked = async {
        let mut connection = endpoint.connect().await?;
        let sql_mode = patiently(start_session(&mut connection)).await?;
        let findings = findings(&mut connection, &Condition { subject, table, filter, sql_mode }).await?;
        // The findings stand whether or not the goodbye arrives.
        let _ = connection.close().await;
        Ok::<_, mysql::Error>(findings)
    };
    checked.await.unwrap_or_else(|error| {
        let (code, remedy) = match error.is_transient() {
            true => (Code::Unreachable, "A table that it reads is locked, or the server does not answer. Try again."),
            false => (Code::Refused, "Check the account's privileges and limits."),
        };
        vec![Finding::error(code, subject, format!("The filter could not be checked: {error}."), remedy)]
    })
}

/// Gives the SQL mode. A read-only session refuses a stored function that writes, before it would call it.
async fn start_session(connection: &mut Connection) -> mysql::Result<String> {
    let limits = bounded_waits(&Server::read(connection).await?);
    let sql = format!("{limits}; SET lc_messages = 'en_US'; SET SESSION TRANSACTION READ ONLY; SELECT @@sql_mode");
    Ok(mysql::query_one(connection, sql).await?.text(0))
}

async fn findings(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let mut findings = explain::check(connection, condition).await?;
    let has = |findings: &[Finding], code| findings.iter().any(|finding| finding.code == code);
    if has(&findings, Code::FilterWrites) {
        return Ok(findings);
    }
    let constants = constants::check(connection, condition).await?;
    let refused = has(&findings, Code::FilterRefused);
    if !constants.is_empty() {
        // What EXPLAIN says of such a filter repeats this, less clearly.
        findings = constants;
    }
    if !refused {
        findings.extend(subqueries::check(connection, condition).await?);
    }
    Ok(findings)
}

/// The server's refusal of a statement is an answer. Its silence, or a wait for a lock, is not.
fn answered<T>(answer: mysql::Result<T>) -> mysql::Result<mysql::Result<T>> {
    const TOO_MANY_PREPARED_STATEMENTS: u16 = 1461;
    match answer {
        Err(error) if error.is_transient() || matches!(error.number, None | Some(TOO_MANY_PREPARED_STATEMENTS)) => {
            Err(error)
        }
        answer => Ok(answer),
    }
}

/// Whether this row of SHOW WARNINGS says that a value could not be read as the type that was wanted.
fn is_failed_conversion(warning: &mysql::TextRow) -> bool {
    warning.named("Level").as_deref() == Some("Warning")
        && matches!(warning.named("Code").as_deref(), Some("1292" | "1366" | "1411" | "1525"))
}
