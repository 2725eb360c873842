use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::{Basis, Plan, PlanId, PlanState};
use crate::mysql::{self, Connection};
use crate::store::page::and;
use crate::store::{Json, Page, Slice, Store};

#[derive(Debug, Clone, Copy, Default)]
pub struct PlanFilter<'a> {
    pub job: Option<&'a str>,
    pub state: Option<PlanState>,
}

impl Store {
    pub async fn plan(&self, id: PlanId) -> mysql::Result<Option<Plan>> {
        Plan::read(&mut *self.connection().await?, id).await
    }

    pub async fn plans(&self, filter: PlanFilter<'_>, slice: Slice) -> mysql::Result<Page<Plan>> {
        let mut select = QueryBuilder::new(format!("{} WHERE TRUE", Plan::SELECT));
        and(&mut select, "job =", filter.job);
        and(&mut select, "state =", filter.state);
        self.page(select, "id", slice).await
    }

    /// The plans that are building or open, oldest first.
    pub async fn pending_plans(&self) -> mysql::Result<Vec<Plan>> {
        let pending = "state IN ('building', 'in_review', 'approved', 'used') AND started_at IS NULL";
        let sql = format!("{} WHERE {pending} ORDER BY id", Plan::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.pool).await?)
    }

    /// The plans that take verdicts.
    pub(super) async fn standing_plans(&self) -> mysql::Result<Vec<Plan>> {
        let sql = format!("{} WHERE state IN ('in_review', 'approved', 'used') ORDER BY id", Plan::SELECT);
        let plans: Vec<Plan> = sqlx::query_as(AssertSqlSafe(sql)).fetch_all(&self.pool).await?;
        Ok(plans.into_iter().filter(Plan::takes_verdicts).collect())
    }

    /// The job's last plan before this one that was built to the end.
    pub async fn previous_plan(&self, plan: &Plan) -> mysql::Result<Option<Plan>> {
        let sql = format!("{} WHERE job = ? AND id < ? AND clock IS NOT NULL ORDER BY id DESC LIMIT 1", Plan::SELECT);
        Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(&plan.job).bind(plan.id).fetch_optional(&self.pool).await?)
    }

    /// `None` for a plan that was not built to the end.
    pub async fn plan_basis(&self, id: PlanId) -> mysql::Result<Option<Basis>> {
        self.document("SELECT basis FROM rowferry_plan WHERE id = ?", id).await
    }

    /// What its builder kept for reviewers.
    pub async fn plan_contents<T: DeserializeOwned + Send + Unpin>(&self, id: PlanId) -> mysql::Result<Option<T>> {
        self.document("SELECT contents FROM rowferry_plan WHERE id = ?", id).await
    }

    async fn document<T>(&self, sql: &'static str, id: PlanId) -> mysql::Result<Option<T>>
    where
        T: DeserializeOwned + Send + Unpin,
    {
        let found: Option<Option<Json<T>>> = sqlx::query_scalar(sql).bind(id).fetch_optional(&self.pool).await?;
        Ok(found.flatten().map(|document| document.0))
    }
}

impl Plan {
    pub async fn read(connection: &mut Connection, id: PlanId) -> mysql::Result<Option<Self>> {
        let select = sqlx::query_as(AssertSqlSafe(format!("{} WHERE id = ?", Self::SELECT)));
        Ok(select.bind(id).fetch_optional(connection).await?)
    }
}
