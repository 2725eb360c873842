//! Timeouts and error handling for the queries of the checks, which must not wait long on a busy server.

use std::time::Duration;

use crate::mysql::{self, ErrorClass, Server};

const LOCK_WAIT_SECONDS: u32 = 2;
const STATEMENT_SECONDS: u32 = 10;
/// A timeout on the client, for a server that has stopped responding and so enforces neither of the limits above.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the statements that make the server time out long lock waits and long SELECTs.
pub fn session_timeouts(server: &Server) -> String {
    format!("SET lock_wait_timeout = {LOCK_WAIT_SECONDS}; {}", server.limit_statement_time(STATEMENT_SECONDS))
}

/// Returns `None` if the account lacks the privilege for the query.
pub fn unless_denied<T>(answer: mysql::Result<T>) -> mysql::Result<Option<T>> {
    match answer {
        Err(error) if error.class == ErrorClass::Denied => Ok(None),
        answer => answer.map(Some),
    }
}

/// Whether the server ended the statement because it waited too long for a lock, or ran for too long.
pub fn timed_out(error: &mysql::Error) -> bool {
    error.class == ErrorClass::Contention || matches!(error.number, Some(1969 | 3024))
}

/// Fails if the server does not respond in time. After a timeout, the connection can only be closed.
pub async fn with_timeout<T>(work: impl Future<Output = mysql::Result<T>>) -> mysql::Result<T> {
    mysql::with_timeout(RESPONSE_TIMEOUT, work).await
}
