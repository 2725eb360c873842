use std::time::Duration;

use sqlx::Connection as _;

use crate::mysql::{self, Connection, Endpoint, Server, TextRow, within};

const PATIENCE: Duration = Duration::from_secs(5);

/// A connection for asking a server how it is. It holds no transaction, and is made again when it is gone.
pub struct Probe {
    pub endpoint: Endpoint,
    open: Option<(Connection, Server)>,
}

impl Probe {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.with_database(""), open: None }
    }

    /// Safe to cancel: the connection is put back only once it has answered.
    pub async fn ask(&mut self, sql: impl Fn(&Server) -> &'static str) -> mysql::Result<Vec<TextRow>> {
        let had_connection = self.open.is_some();
        match within(PATIENCE, self.try_asking(&sql)).await {
            // The server may have closed it for being idle.
            Err(error) if had_connection && error.is_transient() => within(PATIENCE, self.try_asking(&sql)).await,
            answer => answer,
        }
    }

    pub async fn close(&mut self) {
        if let Some((connection, _)) = self.open.take() {
            tokio::time::timeout(Duration::from_millis(200), connection.close()).await.ok();
        }
    }

    async fn try_asking(&mut self, sql: &impl Fn(&Server) -> &'static str) -> mysql::Result<Vec<TextRow>> {
        let (mut connection, server) = match self.open.take() {
            Some(open) => open,
            None => {
                let mut connection = self.endpoint.connect().await?;
                let server = Server::read(&mut connection).await?;
                (connection, server)
            }
        };
        let answer = mysql::query(&mut connection, sql(&server)).await;
        if !answer.as_ref().is_err_and(mysql::Error::is_transient) {
            self.open = Some((connection, server));
        }
        answer
    }
}
