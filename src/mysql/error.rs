use std::time::Duration;

use sqlx::mysql::MySqlDatabaseError;

use super::Endpoint;

/// What a caller can do about an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorClass {
    /// The connection is gone, could not be made, or leads to a server that takes no work just now. Whatever was sent
    /// last may or may not have happened.
    Disconnected,
    /// A deadlock or a lock wait that timed out.
    Contention,
    Duplicate,
    Denied,
    /// No such table or schema.
    Missing,
    Other,
}

/// A failure of a server or of the way to it. It is safe to log: row values that the server quoted are cut out.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub class: ErrorClass,
    /// The server's error number.
    pub number: Option<u16>,
    message: String,
}

impl Error {
    /// An answer that is not what the statement should give.
    pub fn unexpected(message: impl Into<String>) -> Self {
        Self { class: ErrorClass::Other, number: None, message: message.into() }
    }

    pub fn silent_for(time: Duration) -> Self {
        Self { class: ErrorClass::Disconnected, number: None, message: format!("no answer for {} s", time.as_secs()) }
    }

    /// Whether the same work may succeed on a new connection.
    pub fn is_transient(&self) -> bool {
        matches!(self.class, ErrorClass::Disconnected | ErrorClass::Contention)
    }

    /// For a statement that held row values: a syntax error quotes a part of the statement.
    pub fn without_statement(mut self) -> Self {
        if let Some(at) = self.message.find(" near '") {
            self.message.truncate(at);
        }
        self
    }

    pub(super) fn connecting_to(mut self, endpoint: &Endpoint) -> Self {
        self.message = format!("cannot connect to {endpoint} as {}: {}", endpoint.user, self.message);
        self
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if let Some(answer) = error.as_database_error().and_then(|e| e.try_downcast_ref::<MySqlDatabaseError>()) {
            let number = answer.number();
            let message = format!("{} (error {number})", without_values(number, answer.message()));
            return Self { class: class_of(number), number: Some(number), message };
        }
        let (class, message) = match error {
            // rustls reports a certificate that it refuses this way.
            sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
                (ErrorClass::Other, cause.to_string())
            }
            sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
                (ErrorClass::Disconnected, "the connection was closed".to_owned())
            }
            sqlx::Error::Io(cause) => (ErrorClass::Disconnected, cause.to_string()),
            sqlx::Error::PoolTimedOut => (ErrorClass::Disconnected, "the server does not answer".to_owned()),
            // Its text can hold the bytes of a packet.
            sqlx::Error::Protocol(_) => (ErrorClass::Disconnected, "the server's answer was cut short".to_owned()),
            other => (ErrorClass::Other, other.to_string()),
        };
        Self { class, number: None, message }
    }
}

fn class_of(number: u16) -> ErrorClass {
    match number {
        // Too many connections, shutdown, network errors, a killed statement or connection, idle too long.
        1040 | 1053 | 1152 | 1154..=1161 | 1184 | 1203 | 1317 | 1927 | 4031 => ErrorClass::Disconnected,
        // A failover: read-only or offline, and an account's limit of connections.
        1290 | 1836 | 3032 | 1226 => ErrorClass::Disconnected,
        1020 | 1205 | 1213 | 1412 => ErrorClass::Contention,
        1062 | 1586 => ErrorClass::Duplicate,
        1044 | 1045 | 1095 | 1142 | 1143 | 1227 | 1345 | 1370 => ErrorClass::Denied,
        1049 | 1146 => ErrorClass::Missing,
        _ => ErrorClass::Other,
    }
}

/// Cuts the quoted value out of the messages that have one, and keeps the name of the key or column after it.
fn without_values(number: u16, message: &str) -> String {
    const QUOTING: [u16; 14] = [1062, 1292, 1300, 1366, 1367, 1411, 1526, 1586, 1690, 1977, 3140, 3141, 3854, 3988];
    let Some(start) = message.find(['\'', '"']).filter(|_| QUOTING.contains(&number)) else {
        return message.to_owned();
    };
    let rest = [" for key ", " for column ", " for function "].iter().filter_map(|name| message.rfind(name)).max();
    format!("{}…{}", &message[..start], rest.filter(|&at| at > start).map_or("", |at| &message[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_value_is_cut_and_its_key_or_column_stays() {
        let duplicate = without_values(1062, "Duplicate entry 'it's for key me' for key 'users.email'");
        assert_eq!(duplicate, "Duplicate entry … for key 'users.email'");
        let truncated = without_values(1292, "Truncated incorrect DOUBLE value: 'secret'");
        assert_eq!(truncated, "Truncated incorrect DOUBLE value: …");
        assert_eq!(without_values(1146, "Table 'a.b' doesn't exist"), "Table 'a.b' doesn't exist");
    }
}
