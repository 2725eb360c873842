//! The list of the root rows that a plan covers.

use super::Plan;
use super::reading::Plans;
use crate::mysql::{self, Connection};
use crate::store::PlanId;
use crate::store::ledger::RootList;

impl Plan {
    /// Returns a reader for the plan's root keys. `schema` is the schema of the tracking tables.
    pub fn root_list(&self, schema: &str) -> RootList {
        RootList::of_plan(schema, self.id, self.part_count, self.roots)
    }
}

impl Plans<'_> {
    /// Whether the plan lists a root key. The key must be in the form in which the tracking tables store it.
    pub async fn contains_root_key(self, plan: &Plan, key: &str) -> mysql::Result<bool> {
        let list = plan.root_list(&self.store.endpoint.database);
        Ok(list.find(&mut *self.store.connection().await?, key).await?.is_some())
    }

    /// Returns the plan's root keys for which `wanted` is true.
    pub async fn root_keys(self, plan: &Plan, wanted: impl Fn(&str) -> bool) -> mysql::Result<Vec<String>> {
        let (mut list, mut keys) = (plan.root_list(&self.store.endpoint.database), Vec::new());
        while !list.is_done() {
            keys.extend(list.next(&mut *self.store.connection().await?).await?.into_iter().filter(|key| wanted(key)));
        }
        Ok(keys)
    }
}

/// Deletes the plan's root keys, and its list of rows without a copy.
pub(super) async fn delete_lists(connection: &mut Connection, plan: PlanId) -> mysql::Result<()> {
    sqlx::query("DELETE FROM rowferry_plan_roots WHERE plan_id = ?").bind(plan).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM rowferry_plan_uncopied WHERE plan_id = ?").bind(plan).execute(connection).await?;
    Ok(())
}
