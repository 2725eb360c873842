use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::{Basis, Plan, PlanState};
use crate::mysql::{self, Connection};
use crate::store::page::and;
use crate::store::pool::store_part;
use crate::store::{Json, Page, PageRequest, PlanId, RunId};

#[derive(Debug, Clone, Copy, Default)]
pub struct PlanFilter<'a> {
    pub job: Option<&'a str>,
    pub state: Option<PlanState>,
}

store_part! {
    /// Reads and writes plans.
    Plans, plans
}

impl Plans<'_> {
    pub async fn get(self, id: PlanId) -> mysql::Result<Option<Plan>> {
        Plan::read(&mut *self.store.connection().await?, id).await
    }

    pub async fn list(self, filter: PlanFilter<'_>, page: PageRequest) -> mysql::Result<Page<Plan>> {
        let mut select = QueryBuilder::new(format!("{} WHERE TRUE", Plan::SELECT));
        and(&mut select, "job =", filter.job);
        and(&mut select, "state =", filter.state);
        self.store.page(select, "id", page).await
    }

    /// Returns the plans that are being built or are open, oldest first.
    pub async fn pending(self) -> mysql::Result<Vec<Plan>> {
        let pending = "state IN ('building', 'in_review', 'approved', 'used') AND started_at IS NULL";
        let sql = format!("{} WHERE {pending} ORDER BY id", Plan::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.store.pool).await?)
    }

    /// The plans that are built, and neither rejected nor stale.
    pub async fn valid(self) -> mysql::Result<Vec<Plan>> {
        let sql = format!("{} WHERE state IN ('in_review', 'approved', 'used') ORDER BY id", Plan::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.store.pool).await?)
    }

    /// Returns a run that has restored rows of the table since the plan was proposed, if there is one.
    pub async fn restore_since(self, id: PlanId, table: &str) -> mysql::Result<Option<RunId>> {
        let sql = "SELECT r.id FROM rowferry_plan p STRAIGHT_JOIN rowferry_run r STRAIGHT_JOIN rowferry_batch b ON b.run_id = r.id \
            WHERE p.id = ? AND r.mode = 'restore' AND (r.ended_at IS NULL OR r.ended_at >= p.created_at) \
            AND b.state IN (1, 2) AND JSON_CONTAINS(b.tables, ?) LIMIT 1";
        let entry = serde_json::json!([{"table": table}]).to_string();
        Ok(sqlx::query_scalar(sql).bind(id).bind(entry).fetch_optional(&self.store.pool).await?)
    }

    /// Returns the job's latest successfully built plan before this one.
    pub async fn previous(self, plan: &Plan) -> mysql::Result<Option<Plan>> {
        let sql = format!("{} WHERE job = ? AND id < ? AND clock IS NOT NULL ORDER BY id DESC LIMIT 1", Plan::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(&plan.job).bind(plan.id).fetch_optional(&self.store.pool).await?)
    }

    /// Returns the plan's basis, or `None` if the plan was not built successfully.
    pub async fn basis(self, id: PlanId) -> mysql::Result<Option<Basis>> {
        self.read_json("SELECT basis FROM rowferry_plan WHERE id = ?", id).await
    }

    /// Returns the information that the builder stored for reviewers.
    pub async fn contents<T: DeserializeOwned + Send + Unpin>(self, id: PlanId) -> mysql::Result<Option<T>> {
        self.read_json("SELECT contents FROM rowferry_plan WHERE id = ?", id).await
    }

    async fn read_json<T>(self, sql: &'static str, id: PlanId) -> mysql::Result<Option<T>>
    where
        T: DeserializeOwned + Send + Unpin,
    {
        let found: Option<Option<Json<T>>> = sqlx::query_scalar(sql).bind(id).fetch_optional(&self.store.pool).await?;
        Ok(found.flatten().map(|json| json.0))
    }
}

impl Plan {
    pub(super) async fn read(connection: &mut Connection, id: PlanId) -> mysql::Result<Option<Self>> {
        let select = sqlx::query_as(AssertSqlSafe(format!("{} WHERE id = ?", Self::SELECT)));
        Ok(select.bind(id).fetch_optional(connection).await?)
    }
}
