use std::fmt;

use super::{Connection, Result, TextRow, query_one};

/// An SQL expression that identifies the server. It includes the host name and port, because cloned servers share an
/// id.
pub const SERVER_IDENTITY: &str = "CONCAT(@@hostname, ':', @@port, ' (', \
    /*!80000 'server_uuid ', @@server_uuid, */ /*M! 'server_id ', @@server_id, */ ')')";

/// An expression for the server's time, in microseconds since 1970. It is exact in a session that is in UTC.
pub const NOW_MICROS: &str = "CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Flavor {
    #[strum(to_string = "MySQL")]
    MySql,
    #[strum(to_string = "MariaDB")]
    MariaDb,
}

impl Flavor {
    /// The privilege that an account needs to read the server's replication status.
    pub fn replica_status_privilege(self) -> &'static str {
        match self {
            Self::MySql => "REPLICATION CLIENT",
            Self::MariaDb => "SLAVE MONITOR",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// The properties of a server that affect how statements are written for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Server {
    pub flavor: Flavor,
    pub version: Version,
    /// `max_allowed_packet`, the size limit of one statement in bytes.
    pub max_packet: usize,
}

impl Server {
    pub(super) const SELECT: &str = "SELECT VERSION(), @@max_allowed_packet";

    pub async fn read(connection: &mut Connection) -> Result<Self> {
        Self::from_row(&query_one(connection, Self::SELECT).await?)
    }

    pub(super) fn from_row(row: &TextRow) -> Result<Self> {
        let name = row.text(0);
        let mut numbers = name.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().unwrap_or(0));
        let mut next = || numbers.next().unwrap_or(0);
        Ok(Self {
            flavor: if name.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql },
            version: Version(next(), next(), next()),
            max_packet: row.parse(1)?,
        })
    }

    /// The maximum size of the SQL that is sent in one request.
    pub fn request_bytes(&self) -> usize {
        (self.max_packet / 2).min(512 * 1024)
    }

    /// Joins statements into as few requests as the size limit allows. Each request comes with its number of
    /// statements.
    pub fn requests<I: Iterator<Item = String>>(
        &self,
        statements: I,
    ) -> impl Iterator<Item = (String, usize)> + use<I> {
        let (mut statements, max_bytes) = (statements.peekable(), self.request_bytes());
        std::iter::from_fn(move || {
            let (mut request, mut count) = (statements.next()?, 1);
            while let Some(statement) = statements.next_if(|next| request.len() + next.len() < max_bytes) {
                request.extend(["; ", &statement]);
                count += 1;
            }
            Some((request, count))
        })
    }

    /// A statement that limits how long this session's SELECTs may run. Zero removes the limit.
    pub fn limit_statement_time(&self, seconds: u32) -> String {
        match self.flavor {
            Flavor::MySql => format!("SET max_execution_time = {}", seconds * 1000),
            Flavor::MariaDb => format!("SET max_statement_time = {seconds}"),
        }
    }
}
