use std::collections::BTreeMap;

use super::{Column, Index, Table};
use crate::mysql::{self, Connection, literal, qualified};

/// Reads the named tables. One that does not exist, or that the account cannot see, is left out.
pub async fn tables(
    connection: &mut Connection,
    schema: &str,
    names: &[&str],
) -> mysql::Result<BTreeMap<String, Table>> {
    let mut found = BTreeMap::new();
    for &name in names {
        let columns = columns(connection, schema, name).await?;
        if !columns.is_empty() {
            let indexes = indexes(connection, schema, name).await?;
            found.insert(name.to_owned(), Table { name: name.to_owned(), columns, indexes });
        }
    }
    Ok(found)
}

async fn columns(connection: &mut Connection, schema: &str, table: &str) -> mysql::Result<Vec<Column>> {
    let sql = format!(
        "SELECT column_name, data_type, column_type, is_nullable = 'YES', character_set_name, collation_name, \
         LENGTH(generation_expression) > 0 \
         FROM information_schema.columns WHERE table_schema = {} AND table_name = {} ORDER BY ordinal_position",
        literal(schema),
        literal(table)
    );
    let rows = mysql::query(connection, sql).await?;
    let column = |row: mysql::TextRow| Column {
        name: row.text(0),
        data_type: row.text(1).to_lowercase(),
        column_type: row.text(2),
        nullable: row.flag(3),
        charset: row.optional(4),
        collation: row.optional(5),
        generated: row.flag(6),
    };
    Ok(rows.into_iter().map(column).collect())
}

async fn indexes(connection: &mut Connection, schema: &str, table: &str) -> mysql::Result<Vec<Index>> {
    let mut indexes: Vec<Index> = Vec::new();
    for row in mysql::query(connection, format!("SHOW INDEX FROM {}", qualified(schema, table))).await? {
        let is = |column: &str, value: &str| row.named(column).as_deref() == Some(value);
        if is("Seq_in_index", "1") {
            indexes.push(Index {
                name: row.named("Key_name").unwrap_or_default(),
                unique: is("Non_unique", "0"),
                columns: Vec::new(),
                partial: false,
                usable: is("Index_type", "BTREE") && !is("Visible", "NO") && !is("Ignored", "YES"),
            });
        }
        if let Some(index) = indexes.last_mut() {
            index.columns.push(row.named("Column_name").unwrap_or_default());
            index.partial |= row.named("Sub_part").is_some();
        }
    }
    indexes.sort_by_key(|index| index.name != "PRIMARY");
    Ok(indexes)
}
