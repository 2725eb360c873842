//! The columns that a table's digest covers, kept once for all the batches that share them.

use super::stored::json_literal;
use super::{Ledger, Store};
use crate::mysql::{self, Connection, ident, literal};
use crate::row::Layout;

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

impl Store {
    pub async fn layout(&self, id: &str) -> mysql::Result<Layout> {
        read(&mut *self.connection().await?, &ident(&self.endpoint.database), id).await
    }
}

pub(super) async fn read(connection: &mut Connection, schema: &str, id: &str) -> mysql::Result<Layout> {
    let sql = format!("SELECT layout FROM {schema}.rowferry_layout WHERE id = {}", literal(id));
    let rows = mysql::query(connection, sql).await?;
    let layout = rows.first().and_then(|row| serde_json::from_str(&row.text(0)).ok());
    layout.ok_or_else(|| mysql::Error::unexpected(format!("layout {id} is missing from rowferry_layout, or damaged")))
}
