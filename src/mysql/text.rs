//! Runs statements through the text protocol, whose results look the same on both servers whatever the column types
//! are.

use std::str::FromStr;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Column, Connection as _, Either, Executor, Row};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::{Connection, Error, Result};

/// Runs one or more statements in one round trip, and returns the number of rows that each one changed.
pub async fn execute(connection: &mut Connection, sql: impl Into<String>) -> Result<Vec<u64>> {
    let mut results = connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(sql.into())));
    let mut counts = Vec::new();
    while let Some(result) = results.try_next().await? {
        if let Either::Left(done) = result {
            counts.push(done.rows_affected());
        }
    }
    Ok(counts)
}

/// Runs one or more statements in one round trip, and returns all their rows.
pub async fn query(connection: &mut Connection, sql: impl Into<String>) -> Result<Vec<TextRow>> {
    let rows = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql.into()))).await?;
    Ok(rows.into_iter().map(TextRow).collect())
}

/// Like [`query`], without keeping the rows. If `each` returns an error, the connection must not be used again.
pub async fn for_each(
    connection: &mut Connection,
    sql: String,
    mut each: impl FnMut(&TextRow) -> Result<()>,
) -> Result<()> {
    for_each_numbered(connection, sql, |_, row| each(row)).await
}

/// Like [`for_each`], but also passes the index of the statement that returned each row.
pub async fn for_each_numbered(
    connection: &mut Connection,
    sql: String,
    mut each: impl FnMut(usize, &TextRow) -> Result<()>,
) -> Result<()> {
    let read = async {
        let (mut results, mut statement) = (connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(sql))), 0);
        while let Some(result) = results.try_next().await? {
            match result {
                Either::Right(row) => each(statement, &TextRow(row))?,
                Either::Left(_) => statement += 1,
            }
        }
        Ok(())
    };
    // sqlx enters the current span twice for every row, which costs as much as hashing it.
    read.with_subscriber(NoSubscriber::new()).await
}

pub async fn query_one(connection: &mut Connection, sql: impl Into<String>) -> Result<TextRow> {
    query(connection, sql)
        .await?
        .into_iter()
        .next()
        .ok_or_else(|| Error::unexpected("the server returned no row where one was expected"))
}

/// Frees the memory that a large row has left in the connection's buffers. The ping is needed because sqlx frees some
/// of it only at its next read.
pub async fn release_buffers(connection: &mut Connection) -> Result<()> {
    connection.shrink_buffers();
    Ok(connection.ping().await?)
}

/// Fails if `work` does not finish in time. After a timeout the connection must be dropped, and never used again.
pub async fn with_timeout<T>(timeout: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| Err(Error::timed_out(timeout)))
}

pub struct TextRow(MySqlRow);

impl TextRow {
    /// The value's bytes, or `None` for NULL.
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        self.0.try_get_unchecked(index).ok().flatten()
    }

    pub fn optional(&self, index: usize) -> Option<String> {
        self.bytes(index).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// The value as text; empty for NULL.
    pub fn text(&self, index: usize) -> String {
        self.optional(index).unwrap_or_default()
    }

    /// Whether the value is the number 1.
    pub fn flag(&self, index: usize) -> bool {
        self.bytes(index) == Some(b"1")
    }

    pub fn parse<T: FromStr>(&self, index: usize) -> Result<T> {
        self.text(index).parse().map_err(|_| {
            Error::unexpected(format!("the server returned a value that is not a number in result column {index}"))
        })
    }

    /// The value in the column with this name, ignoring case. It is `None` for NULL, or if there is no such column.
    pub fn named(&self, name: &str) -> Option<String> {
        self.optional(self.0.columns().iter().position(|column| column.name().eq_ignore_ascii_case(name))?)
    }
}
