use std::time::Duration;

use sqlx::Connection as _;

use crate::mysql::{self, Connection, Endpoint, Server, TextRow, with_timeout};

const QUERY_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection for status queries. It never opens a transaction, and reconnects if the connection is lost.
pub struct Probe {
    pub endpoint: Endpoint,
    open: Option<(Connection, Server)>,
}

impl Probe {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.with_database(""), open: None }
    }

    /// It is safe to cancel, because the connection is kept only after the server has responded.
    pub async fn query(&mut self, sql: impl Fn(&Server) -> &'static str) -> mysql::Result<Vec<TextRow>> {
        let had_connection = self.open.is_some();
        match with_timeout(QUERY_TIMEOUT, self.try_query(&sql)).await {
            // The server may have closed the connection for being idle, so try once more on a new one.
            Err(error) if had_connection && error.is_transient() => {
                with_timeout(QUERY_TIMEOUT, self.try_query(&sql)).await
            }
            result => result,
        }
    }

    pub async fn close(&mut self) {
        if let Some((connection, _)) = self.open.take() {
            tokio::time::timeout(Duration::from_millis(200), connection.close()).await.ok();
        }
    }

    async fn try_query(&mut self, sql: &impl Fn(&Server) -> &'static str) -> mysql::Result<Vec<TextRow>> {
        let (mut connection, server) = match self.open.take() {
            Some(open) => open,
            None => {
                let mut connection = self.endpoint.connect().await?;
                let server = Server::read(&mut connection).await?;
                (connection, server)
            }
        };
        let result = mysql::query(&mut connection, sql(&server)).await;
        if !result.as_ref().is_err_and(mysql::Error::is_transient) {
            self.open = Some((connection, server));
        }
        result
    }
}
