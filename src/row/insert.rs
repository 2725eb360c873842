//! Writes rows with plain multi-row INSERTs.

use std::rc::Rc;

use itertools::Itertools;
use sqlx::mysql::MySqlArguments;
use sqlx::{Arguments, AssertSqlSafe};

use super::{Access, Field, Layout, json, values};
use crate::mysql::{self, Connection, DATA_MODE, LAX_DATA_MODE, Server, ident, idents};
use crate::schema::Kind;

/// The row counts of the prepared statements that are used again and again. Fewer rows than the last go as literals.
const BOUND_COUNTS: [usize; 2] = [1024, 256];
const MOST_PLACEHOLDERS: usize = 16_000;
/// Rows above this size are always bound, since a literal can take twice the bytes.
const LARGE_ROW: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum InsertError {
    #[error(transparent)]
    Database(#[from] mysql::Error),
    /// The first of the rows given can never be written there.
    #[error("{0}")]
    Unfit(String),
}

#[derive(Debug)]
pub struct Inserter {
    layout: Rc<Layout>,
    server: Server,
    head: String,
    placeholders: String,
    written: usize,
}

impl Inserter {
    pub fn new(access: &Access) -> Self {
        let written: Vec<&Field> = access.layout.fields.iter().filter(|field| !field.computed).collect();
        let columns = idents(written.iter().map(|field| &field.name));
        Self {
            head: format!("INSERT INTO {} ({columns}) VALUES ", ident(&access.layout.table)),
            placeholders: format!("({})", written.iter().map(|field| field.placeholder()).join(",")),
            written: written.len(),
            layout: access.layout.clone(),
            server: access.server,
        }
    }

    /// Whether the row has a JSON document that is more than its text.
    pub fn has_typed_json(&self, row: &[u8]) -> bool {
        self.any(row, Kind::Json, json::has_repairs)
    }

    /// Whether the row holds a value that only a session that is not strict can write.
    pub fn needs_lax_mode(&self, row: &[u8]) -> bool {
        self.layout.fields.iter().any(|field| field.kind == Kind::Enum || field.whole_digits.is_some())
            && self.written(row).any(|(field, value)| value.is_some_and(|value| field.needs_lax_mode(value)))
    }

    /// Writes as many of the first rows as suit one statement, and says how many. On an error it has written none.
    /// A `distant` server gets fewer and larger statements.
    pub async fn insert(
        &self,
        connection: &mut Connection,
        rows: &[&[u8]],
        distant: bool,
    ) -> Result<usize, InsertError> {
        let (mut bytes, budget) = (0, self.server.request_bytes());
        let fitting = rows.iter().take_while(|row| {
            bytes += row.len() + 4 * self.written;
            bytes < budget
        });
        let rows = &rows[..fitting.count().max(1)];
        let lax = rows.iter().any(|row| self.needs_lax_mode(row));
        if lax {
            mysql::execute(connection, format!("SET sql_mode = '{LAX_DATA_MODE}'")).await?;
        }
        let inserted = match self.bound_count(rows, distant) {
            Some(count) => self.bound(connection, &rows[..count]).await,
            None => self.literal(connection, rows).await,
        };
        if lax {
            mysql::execute(connection, format!("SET sql_mode = '{DATA_MODE}'")).await?;
        }
        inserted
    }

    fn bound_count(&self, rows: &[&[u8]], distant: bool) -> Option<usize> {
        let plain = rows.iter().take_while(|row| !self.has_typed_json(row)).count();
        let size: usize = rows[..plain].iter().map(|row| row.len()).sum();
        let widest = 1 << (MOST_PLACEHOLDERS / self.written).ilog2();
        if plain > 0 && (size > plain * LARGE_ROW || rows[0].len() > self.server.request_bytes() / 2) {
            return Some(widest.min(1 << plain.ilog2()));
        }
        BOUND_COUNTS.into_iter().map(|count| count.min(widest)).find(|&count| count <= plain && !distant)
    }

    async fn bound(&self, connection: &mut Connection, rows: &[&[u8]]) -> Result<usize, InsertError> {
        let size: usize = rows.iter().map(|row| row.len() + 12 * self.written).sum();
        self.check_size(size)?;
        let mut arguments = MySqlArguments::default();
        arguments.reserve(rows.len() * self.written, size);
        for row in rows {
            for (field, value) in self.written(row) {
                field.bind(value, &mut arguments)?;
            }
        }
        let sql = format!("{}{}", self.head, vec![self.placeholders.as_str(); rows.len()].join(","));
        sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut *connection).await.map_err(mysql::Error::from)?;
        if size > 4 * self.server.request_bytes() {
            mysql::release_buffers(connection).await?;
        }
        Ok(rows.len())
    }

    async fn literal(&self, connection: &mut Connection, rows: &[&[u8]]) -> Result<usize, InsertError> {
        let (mut sql, mut count) = (self.head.clone(), 0);
        for row in rows {
            let unwritable = self.any(row, Kind::Json, json::is_unwritable);
            if count > 0 && (unwritable || sql.len() + 2 * row.len() > self.server.request_bytes()) {
                break;
            } else if unwritable {
                let why = "has a JSON document with a BIT or BLOB value inside, which SQL cannot write again";
                return Err(InsertError::Unfit(why.to_owned()));
            }
            sql.push_str(if count == 0 { "(" } else { ",(" });
            for (field, value) in self.written(row) {
                field.push_literal(value, &mut sql);
                sql.push(',');
            }
            sql.pop();
            sql.push(')');
            count += 1;
        }
        self.check_size(sql.len())?;
        mysql::execute(connection, sql).await.map_err(mysql::Error::without_statement)?;
        Ok(count)
    }

    /// To the client, a statement above the limit looks like a broken connection.
    fn check_size(&self, bytes: usize) -> Result<(), InsertError> {
        let limit = self.server.max_packet;
        if bytes + 16 < limit {
            return Ok(());
        }
        Err(InsertError::Unfit(format!(
            "takes {bytes} bytes, and max_allowed_packet is {limit} where it is to go: raise it"
        )))
    }

    fn written<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = (&'a Field, Option<&'a [u8]>)> {
        self.layout.fields.iter().zip(values(row)).filter(|(field, _)| !field.computed)
    }

    fn any(&self, row: &[u8], kind: Kind, test: impl Fn(&[u8]) -> bool) -> bool {
        self.layout.fields.iter().any(|field| field.kind == kind)
            && self.written(row).any(|(field, value)| field.kind == kind && value.is_some_and(&test))
    }
}
