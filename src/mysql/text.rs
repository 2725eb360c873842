//! Statements in the text protocol, whose answers read alike on both servers whatever their column types.

use std::str::FromStr;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Column, Connection as _, Either, Executor, Row};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::{Connection, Error, Result};

/// Runs one statement or several in one round trip, and gives the number of rows that each changed.
pub async fn execute(connection: &mut Connection, sql: impl Into<String>) -> Result<Vec<u64>> {
    let mut answers = connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(sql.into())));
    let mut counts = Vec::new();
    while let Some(answer) = answers.try_next().await? {
        if let Either::Left(done) = answer {
            counts.push(done.rows_affected());
        }
    }
    Ok(counts)
}

/// Runs one statement or several in one round trip, and gives all their rows.
pub async fn query(connection: &mut Connection, sql: impl Into<String>) -> Result<Vec<TextRow>> {
    let rows = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql.into()))).await?;
    Ok(rows.into_iter().map(TextRow).collect())
}

/// Like [`query`], without keeping the rows. An error from `each` leaves the connection unfit for further use.
pub async fn for_each(
    connection: &mut Connection,
    sql: String,
    mut each: impl FnMut(&TextRow) -> Result<()>,
) -> Result<()> {
    for_each_numbered(connection, sql, |_, row| each(row)).await
}

/// Like [`for_each`], with the place of the statement that each row answers.
pub async fn for_each_numbered(
    connection: &mut Connection,
    sql: String,
    mut each: impl FnMut(usize, &TextRow) -> Result<()>,
) -> Result<()> {
    let read = async {
        let (mut answers, mut statement) = (connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(sql))), 0);
        while let Some(answer) = answers.try_next().await? {
            match answer {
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
    query(connection, sql).await?.into_iter().next().ok_or_else(|| Error::unexpected("the server answered with no row"))
}

/// Frees the memory that a large row has left in the connection's buffers. sqlx lets go of some only at its next read.
pub async fn release_buffers(connection: &mut Connection) -> Result<()> {
    connection.shrink_buffers();
    Ok(connection.ping().await?)
}

/// Gives up on a server that is silent for too long. After that the connection must be dropped, never used again.
pub async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(patience, work).await.unwrap_or_else(|_| Err(Error::silent_for(patience)))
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
        self.text(index).parse().map_err(|_| Error::unexpected(format!("column {index} of an answer is not a number")))
    }

    /// The value in the column of that name, in any capitals; `None` for NULL or no such column.
    pub fn named(&self, name: &str) -> Option<String> {
        self.optional(self.0.columns().iter().position(|column| column.name().eq_ignore_ascii_case(name))?)
    }
}
