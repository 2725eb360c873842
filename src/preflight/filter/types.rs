//! Finds the type of each operand, by preparing a SELECT of the operand without running it.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::mysql::MySqlColumn;
use sqlx::{AssertSqlSafe, Column as _, Executor, SqlSafeStr, Statement, TypeInfo};

use super::responses::separate_rejection;
use crate::config::{Form, Operand, Select};
use crate::mysql::{self, Connection, ident};
use crate::preflight::facts::with_timeout;
use crate::schema::{self, Column, Kind, Table};

const OPERANDS_PER_STATEMENT: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Type {
    /// DATE, DATETIME and TIMESTAMP.
    Date,
    Time,
    Year,
    Number,
    /// Text and binary strings.
    Text,
    /// An ENUM, a SET, or one of MariaDB's UUID and INET types. The column's definition says which values are valid.
    Declared(Column),
    /// JSON, a spatial type or NULL.
    Other,
}

#[derive(Debug, Clone)]
pub struct OperandType {
    pub of: Type,
    /// Whether it is the same for every row.
    pub constant: bool,
}

pub struct TypeResolver<'a> {
    table: &'a str,
    constants: HashMap<&'a str, Option<Type>>,
    others: HashMap<(&'a str, Vec<Select<'a>>), Option<Type>>,
    /// Table definitions, keyed by `schema.table`.
    tables: HashMap<String, Option<Table>>,
}

impl<'a> TypeResolver<'a> {
    pub fn new(table: &'a str) -> Self {
        Self { table, constants: HashMap::new(), others: HashMap::new(), tables: HashMap::new() }
    }

    /// Looks up the types of many constants at once, which avoids a round trip for each value of a long list.
    pub async fn preload(&mut self, connection: &mut Connection, operands: &[Operand<'a>]) -> mysql::Result<()> {
        let likely = operands.iter().filter(|operand| matches!(operand.form, Form::Computed | Form::Call));
        let texts = likely.map(|operand| operand.text).unique().collect_vec();
        for texts in texts.chunks(OPERANDS_PER_STATEMENT) {
            let columns = describe(connection, format!("SELECT {}", texts.join(", "))).await?;
            self.constants.extend(texts.iter().copied().zip(columns.iter().map(|column| Some(type_of(column)))));
        }
        Ok(())
    }

    /// Returns the operand's type, or `None` if the server rejects every SELECT of the operand on its own.
    pub async fn of(
        &mut self,
        connection: &mut Connection,
        operand: &Operand<'a>,
        around: &[Select<'a>],
    ) -> mysql::Result<Option<OperandType>> {
        let constant = match operand.form {
            Form::Number | Form::UnquotedDate => Some(Type::Number),
            Form::Text | Form::Bits => Some(Type::Text),
            Form::Rows => None,
            Form::Computed | Form::Expression | Form::Call => self.of_constant(connection, operand.text).await?,
        };
        if let Some(of) = constant {
            return Ok(Some(OperandType { of, constant: true }));
        }
        let key = (operand.text, around.to_vec());
        if !self.others.contains_key(&key) {
            let found = match self.describe_in_place(connection, operand.text, around).await? {
                Some(column) => Some(self.declared(connection, &column).await?.unwrap_or_else(|| type_of(&column))),
                None => None,
            };
            self.others.insert(key.clone(), found);
        }
        Ok(self.others[&key].clone().map(|of| OperandType { of, constant: false }))
    }

    /// Whether a subquery refers to nothing outside itself.
    pub async fn is_uncorrelated(&mut self, connection: &mut Connection, operand: &Operand<'a>) -> mysql::Result<bool> {
        Ok(self.of_constant(connection, operand.text).await?.is_some())
    }

    /// Returns the type if the expression can be selected without a table, which shows that it refers to no column.
    async fn of_constant(&mut self, connection: &mut Connection, text: &'a str) -> mysql::Result<Option<Type>> {
        if !self.constants.contains_key(text) {
            self.constants.insert(text, describe(connection, format!("SELECT ({text})")).await?.first().map(type_of));
        }
        Ok(self.constants[text].clone())
    }

    /// Describes an expression, resolving its column names as the server does: from the innermost SELECT outward.
    async fn describe_in_place(
        &self,
        connection: &mut Connection,
        text: &str,
        around: &[Select<'_>],
    ) -> mysql::Result<Option<MySqlColumn>> {
        let root = ident(self.table);
        let root = Select { with: "", list: "", from: &root };
        let selects = around.iter().rev().filter(|select| !select.from.is_empty()).chain([&root]).collect_vec();
        let from = |select: &Select, what: &str| format!("{} SELECT {what} FROM {}", select.with, select.from);
        // Only a column that is selected directly is reported with its table.
        for select in &selects {
            if let Some(column) = describe(connection, from(select, &format!("({text})"))).await?.pop() {
                return Ok(Some(column));
            }
            if describe(connection, from(select, "1")).await?.is_empty() {
                break;
            }
        }
        // The expression mixes columns of several SELECTs, or a join refers to an outer query.
        let nested = selects.iter().fold(text.to_owned(), |inner, select| from(select, &format!("({inner})")));
        // A HAVING clause can refer to the aliases in its SELECT list.
        let aliased = around.last().map(|select| {
            format!("{} SELECT ({text}) FROM (SELECT {} FROM {}) selected", select.with, select.list, select.from)
        });
        for sql in [nested].into_iter().chain(aliased) {
            if let Some(column) = describe(connection, sql).await?.pop() {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }

    /// The protocol reports ENUM, SET, UUID and INET columns as fixed-length text, so their types are read from
    /// information_schema.
    async fn declared(&mut self, connection: &mut Connection, column: &MySqlColumn) -> mysql::Result<Option<Type>> {
        let origin = column.origin();
        let is_fixed = matches!(column.type_info().name(), "ENUM" | "SET" | "CHAR" | "BINARY");
        let Some(origin) = origin.table_column().filter(|_| is_fixed) else { return Ok(None) };
        let Some((schema, name)) = origin.table.rsplit_once('.') else { return Ok(None) };
        if !self.tables.contains_key(&*origin.table) {
            let table = separate_rejection(with_timeout(schema::tables(connection, schema, &[name])).await)?;
            self.tables.insert(origin.table.to_string(), table.ok().and_then(|mut found| found.remove(name)));
        }
        let column = self.tables[&*origin.table].as_ref().and_then(|table| table.column(&origin.name));
        let column = column.filter(|column| matches!(column.kind(), Some(Kind::Enum | Kind::Set | Kind::UuidOrInet)));
        Ok(column.cloned().map(Type::Declared))
    }
}

/// Returns the columns of a query without running it, or no columns if the server rejects the query.
async fn describe(connection: &mut Connection, sql: String) -> mysql::Result<Vec<MySqlColumn>> {
    let prepared = async { Ok(connection.prepare(AssertSqlSafe(sql).into_sql_str()).await?.columns().to_vec()) };
    Ok(separate_rejection(with_timeout(prepared).await)?.unwrap_or_default())
}

fn type_of(column: &MySqlColumn) -> Type {
    match column.type_info().name() {
        "DATE" | "DATETIME" | "TIMESTAMP" => Type::Date,
        "TIME" => Type::Time,
        "YEAR" => Type::Year,
        "BOOLEAN" | "BIT" | "DECIMAL" | "FLOAT" | "DOUBLE" => Type::Number,
        name if name.contains("INT") => Type::Number,
        name if ["CHAR", "BINARY", "TEXT", "BLOB"].iter().any(|end| name.ends_with(end)) => Type::Text,
        _ => Type::Other,
    }
}
