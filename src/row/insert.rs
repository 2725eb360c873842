//! Writes rows with plain multi-row INSERTs.

use std::rc::Rc;

use itertools::Itertools;
use sqlx::mysql::MySqlArguments;
use sqlx::{Arguments, AssertSqlSafe};

use super::{Field, Layout, TableAccess, json, values};
use crate::mysql::{self, Connection, DATA_MODE, LAX_DATA_MODE, Server, ident, idents};
use crate::schema::Kind;

/// Prepared statements have one of these row counts, so that they can be reused. Fewer rows than the smallest count are
/// sent as literals.
const PREPARED_ROW_COUNTS: [usize; 2] = [1024, 256];
const MAX_PLACEHOLDERS: usize = 16_000;
/// Rows above this size are always sent as bound parameters, because a literal can be twice as large.
const LARGE_ROW_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum InsertError {
    #[error(transparent)]
    Database(#[from] mysql::Error),
    /// The first of the given rows can never be written to this server. The text continues a sentence whose subject is
    /// the row.
    #[error("{0}")]
    Unwritable(String),
}

#[derive(Debug)]
pub struct Inserter {
    layout: Rc<Layout>,
    server: Server,
    insert_prefix: String,
    placeholders: String,
    written: usize,
}

impl Inserter {
    pub fn new(access: &TableAccess) -> Self {
        let written: Vec<&Field> = access.layout.fields.iter().filter(|field| !field.computed).collect();
        let columns = idents(written.iter().map(|field| &field.name));
        Self {
            insert_prefix: format!("INSERT INTO {} ({columns}) VALUES ", ident(&access.layout.table)),
            placeholders: format!("({})", written.iter().map(|field| field.placeholder()).join(",")),
            written: written.len(),
            layout: access.layout.clone(),
            server: access.server,
        }
    }

    /// The start of every statement, up to the rows.
    pub fn prefix(&self) -> &str {
        &self.insert_prefix
    }

    /// Whether the row has a JSON document with values whose types its text does not preserve.
    pub fn has_typed_json(&self, row: &[u8]) -> bool {
        self.any(row, Kind::Json, json::has_repairs)
    }

    /// Whether the row has a value that can only be written with strict mode turned off.
    pub fn needs_lax_mode(&self, row: &[u8]) -> bool {
        self.layout.fields.iter().any(|field| field.kind == Kind::Enum || field.whole_digits.is_some())
            && self.written(row).any(|(field, value)| value.is_some_and(|value| field.needs_lax_mode(value)))
    }

    /// Writes as many rows from the start of `rows` as fit in one statement, and returns how many. After an error, none
    /// has been written. With `high_latency` it uses fewer and larger statements.
    pub async fn insert(
        &self,
        connection: &mut Connection,
        rows: &[&[u8]],
        high_latency: bool,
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
        let inserted = match self.prepared_row_count(rows, high_latency) {
            Some(count) => self.insert_prepared(connection, &rows[..count]).await,
            None => self.insert_literals(connection, rows).await,
        };
        if lax {
            mysql::execute(connection, format!("SET sql_mode = '{DATA_MODE}'")).await?;
        }
        inserted
    }

    fn prepared_row_count(&self, rows: &[&[u8]], high_latency: bool) -> Option<usize> {
        let plain = rows.iter().take_while(|row| !self.has_typed_json(row)).count();
        let size: usize = rows[..plain].iter().map(|row| row.len()).sum();
        let max_rows = 1 << (MAX_PLACEHOLDERS / self.written).ilog2();
        if plain > 0 && (size > plain * LARGE_ROW_BYTES || rows[0].len() > self.server.request_bytes() / 2) {
            return Some(max_rows.min(1 << plain.ilog2()));
        }
        PREPARED_ROW_COUNTS.into_iter().map(|count| count.min(max_rows)).find(|&count| count <= plain && !high_latency)
    }

    async fn insert_prepared(&self, connection: &mut Connection, rows: &[&[u8]]) -> Result<usize, InsertError> {
        let size: usize = rows.iter().map(|row| row.len() + 12 * self.written).sum();
        self.check_size(size)?;
        let mut arguments = MySqlArguments::default();
        arguments.reserve(rows.len() * self.written, size);
        for row in rows {
            for (field, value) in self.written(row) {
                field.bind(value, &mut arguments)?;
            }
        }
        let sql = format!("{}{}", self.insert_prefix, vec![self.placeholders.as_str(); rows.len()].join(","));
        sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut *connection).await.map_err(mysql::Error::from)?;
        if size > 4 * self.server.request_bytes() {
            mysql::release_buffers(connection).await?;
        }
        Ok(rows.len())
    }

    async fn insert_literals(&self, connection: &mut Connection, rows: &[&[u8]]) -> Result<usize, InsertError> {
        let (mut sql, mut count) = (self.insert_prefix.clone(), 0);
        for row in rows {
            let unwritable = self.any(row, Kind::Json, json::is_unwritable);
            if count > 0 && (unwritable || sql.len() + 2 * row.len() > self.server.request_bytes()) {
                break;
            } else if unwritable {
                let why = "has a JSON document that contains a BIT or BLOB value, which cannot be written back \
                           exactly with SQL";
                return Err(InsertError::Unwritable(why.to_owned()));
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

    /// Checks the size before sending, because a statement above the limit looks like a lost connection to the client.
    fn check_size(&self, bytes: usize) -> Result<(), InsertError> {
        let limit = self.server.max_packet;
        if bytes + 16 < limit {
            return Ok(());
        }
        Err(InsertError::Unwritable(format!(
            "needs a statement of {bytes} bytes, but max_allowed_packet is {limit} on the server that it is being \
             copied to. Raise max_allowed_packet on that server"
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
