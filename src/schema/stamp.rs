//! Short texts that change when the catalogue does. Each takes one quick statement, where reading it takes several.

use super::foreign_key::catalogue_table;
use crate::mysql::{self, Connection, Flavor, literal};

/// Changes with any trigger of the schema.
pub async fn trigger_stamp(connection: &mut Connection, schema: &str) -> mysql::Result<String> {
    Ok(mysql::query_one(connection, of_triggers(schema)).await?.text(0))
}

/// Changes with any trigger of the schema, and with any constraint of the server. It may be denied without PROCESS.
pub async fn trigger_and_constraint_stamp(
    connection: &mut Connection,
    flavor: Flavor,
    schema: &str,
) -> mysql::Result<String> {
    let constraints = summed("id, ref_name, n_cols, type", catalogue_table(flavor == Flavor::MariaDb));
    let sql = format!("{}; {constraints}", of_triggers(schema));
    Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0) + ";").collect())
}

fn of_triggers(schema: &str) -> String {
    let from = format!("information_schema.triggers WHERE event_object_schema = {}", literal(schema));
    summed("trigger_name, event_object_table, event_manipulation", &from)
}

fn summed(columns: &str, from: &str) -> String {
    format!("SELECT CONCAT_WS(':', COUNT(*), SUM(CRC32(CONCAT_WS(':', {columns})))) FROM {from}")
}
