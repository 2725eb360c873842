//! Layouts list the columns that a table's digest covers. Each is stored once, for all the batches that share it.

use super::Ledger;
use crate::mysql::{self, Connection, ErrorClass, TextRow, literal, qualified};
use crate::row::Layout;
use crate::schema::{Column, Table};
use crate::store::column_types::json_literal;

impl Ledger {
    pub async fn save_layouts(&self, connection: &mut Connection, layouts: &[&Layout]) -> mysql::Result<()> {
        let save = |layout: &&Layout| {
            format!(
                "INSERT INTO {}.rowferry_layout (id, layout) VALUES ('{}', {}) ON DUPLICATE KEY UPDATE id = id",
                self.schema,
                layout.id(),
                json_literal(layout),
            )
        };
        let statements = std::iter::once("BEGIN".to_owned()).chain(layouts.iter().map(save));
        self.commit(connection, statements).await
    }

    pub async fn layout(&self, connection: &mut Connection, id: &str) -> mysql::Result<Layout> {
        read(connection, &self.schema, id).await
    }
}

/// Returns the statements that add a table's current ENUM and SET labels to its layouts from before migration 5, which
/// have none. With them, its rows can still be verified after the labels have been reordered.
pub async fn label_updates(connection: &mut Connection, schema: &str, table: &Table) -> mysql::Result<Vec<String>> {
    let layouts = qualified(schema, "rowferry_layout");
    let rows = match mysql::query(connection, format!("SELECT id, layout FROM {layouts}")).await {
        Err(error) if error.class == ErrorClass::Missing => Vec::new(),
        rows => rows?,
    };
    let update = |row: &TextRow| {
        let stored = serde_json::from_str::<Layout>(&row.text(1)).ok().filter(|layout| layout.table == table.name)?;
        let mut labelled = stored.clone();
        for field in labelled.fields.iter_mut().filter(|field| field.labels.is_empty()) {
            field.labels.extend(table.column(&field.name).into_iter().flat_map(Column::labels).map(str::to_owned));
        }
        let (layout, id) = (json_literal(&labelled), literal(&row.text(0)));
        (labelled != stored).then(|| format!("UPDATE {layouts} SET layout = {layout} WHERE id = {id}"))
    };
    Ok(rows.iter().filter_map(update).collect())
}

pub(super) async fn read(connection: &mut Connection, schema: &str, id: &str) -> mysql::Result<Layout> {
    let sql = format!("SELECT layout FROM {schema}.rowferry_layout WHERE id = {}", literal(id));
    let rows = mysql::query(connection, sql).await?;
    let layout = rows.first().and_then(|row| serde_json::from_str(&row.text(0)).ok());
    layout.ok_or_else(|| mysql::Error::unexpected(format!("layout {id} in rowferry_layout is missing or damaged")))
}
