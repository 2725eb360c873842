//! Checksums that change when triggers or foreign keys do. Reading a checksum takes one round trip, while reading the
//! definitions takes several.

use itertools::Itertools;

use super::foreign_key::innodb_foreign_table;
use super::trigger::BODY_DIGEST;
use crate::mysql::{self, Connection, Flavor, literal};

/// The statements whose results make up a checksum.
pub struct ChecksumQuery(String);

impl ChecksumQuery {
    /// A checksum that changes when any trigger on these tables changes.
    pub fn of_triggers(flavor: Flavor, schema: &str, tables: &[&str]) -> Self {
        let statement_for = |tables: &[&str]| {
            let (schema, names) = (literal(schema), tables.iter().map(|table| literal(table)).join(", "));
            let from = format!(
                "information_schema.triggers WHERE event_object_schema = {schema} AND event_object_table IN ({names})"
            );
            checksum_sql(&format!("trigger_name, event_object_table, event_manipulation, {BODY_DIGEST}"), &from)
        };
        // MariaDB scans the whole schema unless the statement names a single table.
        let tables_per_statement = if flavor == Flavor::MariaDb { 1 } else { usize::MAX };
        Self(tables.chunks(tables_per_statement).map(statement_for).join("; "))
    }

    /// Makes the checksum also cover every foreign key on the server. Reading it may be denied without PROCESS.
    pub fn and_constraints(self, flavor: Flavor) -> Self {
        Self(format!(
            "{}; {}",
            self.0,
            checksum_sql("id, ref_name, n_cols, type", innodb_foreign_table(flavor == Flavor::MariaDb))
        ))
    }

    pub async fn read(&self, connection: &mut Connection) -> mysql::Result<String> {
        Ok(mysql::query(connection, &self.0).await?.iter().map(|row| row.text(0) + ";").collect())
    }
}

fn checksum_sql(columns: &str, from: &str) -> String {
    format!("SELECT CONCAT_WS(':', COUNT(*), SUM(CRC32(CONCAT_WS(':', {columns})))) FROM {from}")
}
