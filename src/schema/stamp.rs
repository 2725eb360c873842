//! Short texts that change when the catalogue does. Each takes one round trip, where reading it takes several.

use itertools::Itertools;

use super::foreign_key::catalogue_table;
use super::trigger::BODY;
use crate::mysql::{self, Connection, Flavor, literal};

/// The statements whose answers make a stamp.
pub struct Stamp(String);

impl Stamp {
    /// Changes with any trigger on the tables.
    pub fn of_triggers(flavor: Flavor, schema: &str, tables: &[&str]) -> Self {
        let of = |tables: &[&str]| {
            let (schema, names) = (literal(schema), tables.iter().map(|table| literal(table)).join(", "));
            let from = format!(
                "information_schema.triggers WHERE event_object_schema = {schema} AND event_object_table IN ({names})"
            );
            summed(&format!("trigger_name, event_object_table, event_manipulation, {BODY}"), &from)
        };
        // MariaDB looks through the whole schema unless it is asked about one table.
        let at_a_time = if flavor == Flavor::MariaDb { 1 } else { usize::MAX };
        Self(tables.chunks(at_a_time).map(of).join("; "))
    }

    /// Changes with any constraint of the server too. It may be denied without PROCESS.
    pub fn and_constraints(self, flavor: Flavor) -> Self {
        Self(format!(
            "{}; {}",
            self.0,
            summed("id, ref_name, n_cols, type", catalogue_table(flavor == Flavor::MariaDb))
        ))
    }

    pub async fn read(&self, connection: &mut Connection) -> mysql::Result<String> {
        Ok(mysql::query(connection, &self.0).await?.iter().map(|row| row.text(0) + ";").collect())
    }
}

fn summed(columns: &str, from: &str) -> String {
    format!("SELECT CONCAT_WS(':', COUNT(*), SUM(CRC32(CONCAT_WS(':', {columns})))) FROM {from}")
}
