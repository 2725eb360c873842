//! Checks a filter. Unlike the other checks, these query the server as they go, because only the server can interpret
//! SQL.

mod condition;
mod constants;
mod explain;
mod responses;
mod subqueries;
mod types;

use sqlx::Connection as _;

use super::facts::{session_timeouts, with_timeout};
use super::{Code, Finding};
use crate::config::Filter;
use crate::mysql::{self, Connection, Endpoint, Server};
use condition::Condition;

/// Checks a filter on the table. If the filter cannot be checked, that is also reported as an error.
pub async fn check(endpoint: &Endpoint, table: &str, filter: &Filter, subject: &str) -> Vec<Finding> {
    let checked = async {
        let mut connection = endpoint.connect().await?;
        let sql_mode = with_timeout(start_session(&mut connection)).await?;
        let findings = findings(&mut connection, &Condition { subject, table, filter, sql_mode }).await?;
        // The findings are valid even if closing the connection fails.
        let _ = connection.close().await;
        Ok::<_, mysql::Error>(findings)
    };
    checked.await.unwrap_or_else(|error| {
        let (code, remedy) = match error.is_transient() {
            true => (
                Code::Unreachable,
                "A table that the filter reads is locked, or the server is not responding. Try again.",
            ),
            false => (Code::Refused, "Check the account's privileges and resource limits."),
        };
        vec![Finding::error(code, subject, format!("The filter could not be checked: {error}."), remedy)]
    })
}

/// Makes the session read-only, and returns its SQL mode. A read-only session rejects a stored function that writes,
/// without calling it.
async fn start_session(connection: &mut Connection) -> mysql::Result<String> {
    let limits = session_timeouts(&Server::read(connection).await?);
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
        // EXPLAIN's findings about such a filter report the same problem less clearly, so they are replaced.
        findings = constants;
    }
    if !refused {
        findings.extend(subqueries::check(connection, condition).await?);
    }
    Ok(findings)
}
