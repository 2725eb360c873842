use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Column, ImplicitValue, Index, Table};
use crate::mysql::{self, Connection, TextRow, literal, qualified};

/// Keeps each request far below the smallest `max_allowed_packet` that servers are run with.
const TABLES_PER_REQUEST: usize = 25;

/// The names of the schema's base tables that the account can see, sorted.
pub async fn table_names(connection: &mut Connection, schema: &str) -> mysql::Result<Vec<String>> {
    let sql = format!("SHOW FULL TABLES FROM {}", mysql::ident(schema));
    let rows = mysql::query(connection, sql).await?;
    Ok(rows.iter().filter(|row| row.text(1) == "BASE TABLE").map(|row| row.text(0)).sorted().collect())
}

/// Reads the named tables. One that does not exist, or that the account cannot see, is left out.
///
/// Each statement names one table, which both servers can look up directly however many tables the schema has.
pub async fn tables(
    connection: &mut Connection,
    schema: &str,
    names: &[&str],
) -> mysql::Result<BTreeMap<String, Table>> {
    let mut found = BTreeMap::new();
    for names in names.chunks(TABLES_PER_REQUEST) {
        let mut tables = with_columns(connection, schema, names).await?;
        add_indexes(connection, schema, &mut tables).await?;
        found.extend(tables.into_iter().map(|table| (table.name.clone(), table)));
    }
    Ok(found)
}

async fn with_columns(connection: &mut Connection, schema: &str, names: &[&str]) -> mysql::Result<Vec<Table>> {
    let mut statements = names.iter().enumerate().map(|(position, name)| {
        let this = format!("WHERE table_schema = {} AND table_name = {}", literal(schema), literal(name));
        format!(
            "SELECT {position}, NULL, table_type, engine FROM information_schema.tables {this}; \
             SELECT {position}, column_name, data_type, column_type, is_nullable = 'YES', character_set_name, \
             collation_name, generation_expression, column_default IS NOT NULL, extra \
             FROM information_schema.columns {this} ORDER BY ordinal_position"
        )
    });
    let mut tables: Vec<_> = names.iter().map(|&name| Table { name: name.to_owned(), ..Table::default() }).collect();
    for row in mysql::query(connection, statements.join("; ")).await? {
        let table = &mut tables[row.parse::<usize>(0)?];
        match row.optional(1) {
            Some(name) => add_column(table, name, &row),
            None => (table.table_type, table.engine) = (row.text(2), row.text(3)),
        }
    }
    tables.retain(|table| !table.columns.is_empty());
    Ok(tables)
}

fn add_column(table: &mut Table, name: String, row: &TextRow) {
    let nullable = row.flag(4);
    if row.text(9).contains("auto_increment") {
        table.implicit_values.insert(name.clone(), ImplicitValue::AutoIncrement);
    } else if row.flag(8) && !nullable {
        table.implicit_values.insert(name.clone(), ImplicitValue::Default);
    }
    let expression = row.optional(7).filter(|expression| !expression.is_empty());
    let generated = expression.is_some();
    table.expressions.extend(expression.map(|expression| (name.clone(), expression)));
    table.columns.push(Column {
        name,
        data_type: row.text(2).to_lowercase(),
        column_type: row.text(3),
        nullable,
        charset: row.optional(5),
        collation: row.optional(6),
        generated,
    });
}

async fn add_indexes(connection: &mut Connection, schema: &str, tables: &mut [Table]) -> mysql::Result<()> {
    // The SELECT marks which table the next indexes belong to. The name in SHOW's result cannot be used for that,
    // because it is spelled as the server stores it.
    let sql = (tables.iter().enumerate().filter(|(_, table)| table.is_base_table()))
        .map(|(position, table)| format!("SELECT {position}; SHOW INDEX FROM {}", qualified(schema, &table.name)))
        .join("; ");
    if sql.is_empty() {
        return Ok(());
    }
    let mut position = 0;
    for row in mysql::query(connection, sql).await? {
        match row.named("Key_name") {
            Some(name) => add_index_part(&mut tables[position].indexes, name, &row),
            None => position = row.parse(0)?,
        }
    }
    for table in tables {
        table.indexes.sort_by_key(|index| index.name != "PRIMARY");
    }
    Ok(())
}

fn add_index_part(indexes: &mut Vec<Index>, name: String, row: &TextRow) {
    let is = |column: &str, value: &str| row.named(column).as_deref() == Some(value);
    if is("Seq_in_index", "1") {
        let usable = is("Index_type", "BTREE") && !is("Visible", "NO") && !is("Ignored", "YES");
        indexes.push(Index { name, unique: is("Non_unique", "0"), usable, ..Index::default() });
    }
    if let Some(index) = indexes.last_mut() {
        let column = row.named("Column_name").unwrap_or_default();
        if let Some(length) = row.named("Sub_part").and_then(|length| length.parse().ok()) {
            index.prefixes.insert(column.clone(), length);
        }
        index.columns.push(column);
    }
}
