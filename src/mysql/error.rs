use std::time::Duration;

use sqlx::mysql::MySqlDatabaseError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of error that callers handle differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorClass {
    /// The connection was lost, could not be made, or leads to a server that is not accepting work at the moment. The
    /// last statement that was sent may or may not have taken effect.
    Disconnected,
    /// A deadlock or a lock wait that timed out.
    Contention,
    Duplicate,
    Denied,
    /// The table or schema does not exist.
    Missing,
    Other,
}

/// An error from a server or from the network. It is safe to log, because any row values that the server quoted are
/// removed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub class: ErrorClass,
    /// The server's error number.
    pub number: Option<u16>,
    message: String,
}

impl Error {
    /// An error for a result that the statement should not be able to return.
    pub fn unexpected(message: impl Into<String>) -> Self {
        Self { class: ErrorClass::Other, number: None, message: message.into() }
    }

    pub fn timed_out(time: Duration) -> Self {
        Self {
            class: ErrorClass::Disconnected,
            number: None,
            message: format!("the server did not respond within {} s", time.as_secs()),
        }
    }

    /// Whether the same work may succeed on a new connection.
    pub fn is_transient(&self) -> bool {
        matches!(self.class, ErrorClass::Disconnected | ErrorClass::Contention)
    }

    /// Removes the part of the statement that a syntax error quotes. Use it when the statement contained row values.
    pub fn without_statement(mut self) -> Self {
        if let Some(at) = self.message.find(" near '") {
            self.message.truncate(at);
        }
        self
    }

    pub(super) fn connecting_to(mut self, address: &str, user: &str) -> Self {
        self.message = format!("cannot connect to {address} as {user}: {}", self.message);
        self
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if let Some(server_error) = error.as_database_error().and_then(|e| e.try_downcast_ref::<MySqlDatabaseError>()) {
            let number = server_error.number();
            let message = format!("{} (error {number})", without_values(number, server_error.message()));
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
            sqlx::Error::PoolTimedOut => (ErrorClass::Disconnected, "the server is not responding".to_owned()),
            // The text of this error is not used, because it can contain the bytes of a packet.
            sqlx::Error::Protocol(_) => (ErrorClass::Disconnected, "the server's response was cut short".to_owned()),
            other => (ErrorClass::Other, other.to_string()),
        };
        Self { class, number: None, message }
    }
}

fn class_of(number: u16) -> ErrorClass {
    match number {
        // Too many connections, shutdown, network errors, a killed statement or connection, idle too long.
        1040 | 1053 | 1152 | 1154..=1161 | 1184 | 1203 | 1317 | 1927 | 4031 => ErrorClass::Disconnected,
        // The server is read-only or offline, as during a failover, or the account has reached its connection limit.
        1290 | 1836 | 3032 | 1226 => ErrorClass::Disconnected,
        1020 | 1205 | 1213 | 1412 => ErrorClass::Contention,
        1062 | 1586 => ErrorClass::Duplicate,
        1044 | 1045 | 1095 | 1142 | 1143 | 1227 | 1345 | 1370 => ErrorClass::Denied,
        1049 | 1146 => ErrorClass::Missing,
        _ => ErrorClass::Other,
    }
}

/// Removes the quoted value from messages that have one, and keeps the name of the key or column that follows it.
fn without_values(number: u16, message: &str) -> String {
    const ERRORS_THAT_QUOTE_VALUES: [u16; 14] =
        [1062, 1292, 1300, 1366, 1367, 1411, 1526, 1586, 1690, 1977, 3140, 3141, 3854, 3988];
    let Some(start) = message.find(['\'', '"']).filter(|_| ERRORS_THAT_QUOTE_VALUES.contains(&number)) else {
        return message.to_owned();
    };
    let rest = [" for key ", " for column ", " for function "].iter().filter_map(|name| message.rfind(name)).max();
    format!("{}…{}", &message[..start], rest.filter(|&at| at > start).map_or("", |at| &message[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_value_is_removed_and_its_key_or_column_name_is_kept() {
        let duplicate = without_values(1062, "Duplicate entry 'it's for key me' for key 'users.email'");
        assert_eq!(duplicate, "Duplicate entry … for key 'users.email'");
        let truncated = without_values(1292, "Truncated incorrect DOUBLE value: 'secret'");
        assert_eq!(truncated, "Truncated incorrect DOUBLE value: …");
        assert_eq!(without_values(1146, "Table 'a.b' doesn't exist"), "Table 'a.b' doesn't exist");
    }
}
