use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions, MySqlSslMode};
use sqlx::{ConnectOptions, MySqlPool};

use super::{Connection, Result, TextRow, query, with_timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Overrides the server defaults that would change what a statement does. It leaves the time zone and SQL mode alone.
const BASE_SESSION_SETTINGS: &str = "SET NAMES utf8mb4, autocommit = 1, completion_type = 'NO_CHAIN', \
    sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, \
    sql_quote_show_create = 1, foreign_key_checks = 1, unique_checks = 1";

/// The time zone and SQL mode that the statements on the tracking tables assume.
const TRACKING_SESSION_SETTINGS: &str =
    "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";

/// A password or token. It prints as asterisks.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tls {
    Disable,
    #[default]
    Preferred,
    /// The connection is encrypted, but the certificate is not checked.
    SkipVerify,
    /// The connection is encrypted, and both the certificate and the host name are checked.
    Required,
}

/// Where a server is, and how to sign in to it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub socket: Option<PathBuf>,
    pub user: String,
    pub password: Secret,
    /// The default schema, or an empty string for none.
    pub database: String,
    pub tls: Tls,
    pub tls_ca: Option<PathBuf>,
}

impl Endpoint {
    /// The same server and account with another default schema.
    pub fn with_database(&self, database: &str) -> Self {
        Self { database: database.to_owned(), ..self.clone() }
    }

    /// The address with the schema: `db1:3306/shop`.
    pub fn location(&self) -> String {
        format!("{self}/{}", self.database)
    }

    /// Whether the address is a socket or a loopback address, and so leads to a different server on each machine.
    pub fn is_local(&self) -> bool {
        let is_loopback = self.host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
        self.socket.is_some() || is_loopback || self.host.eq_ignore_ascii_case("localhost")
    }

    /// Opens a connection that uses the server's own time zone and SQL mode, as the mysql client does.
    pub async fn connect(&self) -> Result<Connection> {
        Ok(self.connect_and("DO 0").await?.0)
    }

    /// Opens a connection for the tracking tables, in UTC and with a fixed SQL mode.
    pub async fn connect_tracking(&self) -> Result<Connection> {
        Ok(self.connect_and(TRACKING_SESSION_SETTINGS).await?.0)
    }

    /// Connects, then sets up the session and runs `sql` in one round trip.
    pub async fn connect_and(&self, sql: &str) -> Result<(Connection, Vec<TextRow>)> {
        let attempt = async {
            let mut connection = self.options().connect().await?;
            let rows = query(&mut connection, format!("{BASE_SESSION_SETTINGS}; {sql}")).await?;
            Ok((connection, rows))
        };
        with_timeout(CONNECT_TIMEOUT, attempt).await.map_err(|error| error.connecting_to(&self.to_string(), &self.user))
    }

    /// A lazy pool of connections like those of [`Self::connect_tracking`]. Never take a named lock on one of them.
    pub fn pool(&self, max_connections: u32) -> MySqlPool {
        MySqlPoolOptions::new()
            .max_connections(max_connections)
            .acquire_timeout(Duration::from_secs(3))
            .idle_timeout(Duration::from_secs(60))
            .after_connect(|connection, _| {
                Box::pin(async move {
                    let settings = sqlx::AssertSqlSafe(format!("{BASE_SESSION_SETTINGS}; {TRACKING_SESSION_SETTINGS}"));
                    sqlx::Executor::execute(connection, sqlx::raw_sql(settings)).await.map(drop)
                })
            })
            .connect_lazy_with(self.options())
    }

    fn options(&self) -> MySqlConnectOptions {
        let mut options = MySqlConnectOptions::new()
            .host(&self.host)
            .port(self.port)
            .username(&self.user)
            .ssl_mode(match self.tls {
                Tls::Disable => MySqlSslMode::Disabled,
                Tls::Preferred => MySqlSslMode::Preferred,
                Tls::SkipVerify => MySqlSslMode::Required,
                Tls::Required => MySqlSslMode::VerifyIdentity,
            })
            // By default sqlx sets these three, which would change the rows that a filter selects.
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .timezone(None)
            // The session settings include SET NAMES, so a separate round trip for it would be wasted.
            .set_names(false)
            // Statements contain row values, which must not reach the log.
            .disable_statement_logging();
        if !self.password.expose().is_empty() {
            options = options.password(self.password.expose());
        }
        if !self.database.is_empty() {
            options = options.database(&self.database);
        }
        if let Some(socket) = &self.socket {
            options = options.socket(socket);
        }
        if let Some(ca_file) = &self.tls_ca {
            options = options.ssl_ca(ca_file);
        }
        options
    }
}

/// The address alone: `host:port`, or the socket's path.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Some(socket) => write!(f, "{}", socket.display()),
            None => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
