//! A plan from its proposal until it is built.

use std::cell::{Cell, RefCell};

use serde::Serialize;

use super::{Basis, Demand, Plan, PlanId, PlanTable};
use crate::config::{Config, Job, Mode};
use crate::mysql;
use crate::store::binding::{RecordKind, bind};
use crate::store::root_list::forget_plan;
use crate::store::sources::IfSilent;
use crate::store::{Actor, Json, ListPart, Store, audit_log};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    /// `archive` or `purge`.
    pub mode: Mode,
    pub force_triggers: bool,
    /// A proposal that repeats a key answers with the plan that the first one made. At most 64 characters.
    pub request_key: Option<String>,
}

/// What a builder has found.
pub struct Built<'a> {
    pub clock: i64,
    pub tables: &'a [PlanTable],
    pub basis: &'a Basis,
    pub failing_checks: usize,
    pub demand: Demand,
}

/// One process's hold on a plan that is building. Its writes count only while the plan is still its own.
pub struct Builder<'a> {
    store: &'a Store,
    pub plan: Plan,
    token: String,
    /// Keys that are not written yet.
    part: RefCell<ListPart>,
    pub rows: Cell<u64>,
}

const OWNED: &str = "WHERE id = ? AND builder = ? AND state = 'building'";

impl Store {
    /// Records a plan as building, and logs that. An executor takes it from there.
    pub async fn propose(&self, config: &Config, job: &Job, proposal: &Proposal, actor: &Actor) -> mysql::Result<Plan> {
        self.record_rules(config, actor.origin).await?;
        let demand = self.plan_demand(config, job, proposal.mode).await?;
        let insert = sqlx::query(
            "INSERT INTO rowferry_plan (job, job_fingerprint, mode, force_triggers, author, origin, request_key, state, \
             approvals_needed, approvals) VALUES (?, ?, ?, ?, ?, ?, ?, 'building', ?, '[]')",
        );
        let insert = insert.bind(&job.name).bind(job.fingerprint()).bind(proposal.mode).bind(proposal.force_triggers);
        let insert = insert.bind(&actor.name).bind(actor.origin).bind(&proposal.request_key).bind(demand.approvals);
        let source = self.register_source(config, IfSilent::GoByAddress).await?;
        let mut transaction = self.pool.begin().await?;
        let id = match insert.execute(&mut *transaction).await.map_err(mysql::Error::from) {
            Err(error) if error.class == mysql::ErrorClass::Duplicate => {
                let select = sqlx::query_scalar("SELECT id FROM rowferry_plan WHERE request_key = ?");
                select.bind(&proposal.request_key).fetch_one(&mut *transaction).await?
            }
            inserted => {
                let id = inserted?.last_insert_id().cast_signed();
                let detail = format!("{} of {}", proposal.mode, job.name);
                bind(&mut transaction, (RecordKind::Plan, id), &source, (config, job)).await?;
                audit_log::add(&mut transaction, actor, "plan.propose", &format!("plan {id}"), &detail).await?;
                id
            }
        };
        transaction.commit().await?;
        self.plan(id).await?.ok_or_else(|| mysql::Error::unexpected(format!("plan {id} is gone")))
    }

    /// `None` if another process has taken the plan up, or it was cancelled.
    pub async fn take_up(&self, id: PlanId) -> mysql::Result<Option<Builder<'_>>> {
        let token = format!("{:032x}", rand::random::<u128>());
        let claim = sqlx::query(
            "UPDATE rowferry_plan SET builder = ?, heartbeat_at = NOW(3) \
             WHERE id = ? AND builder IS NULL AND state = 'building'",
        );
        if claim.bind(&token).bind(id).execute(&self.pool).await?.rows_affected() == 0 {
            return Ok(None);
        }
        forget_plan(&mut *self.connection().await?, id).await?;
        let (part, rows) = Default::default();
        Ok(self.plan(id).await?.map(|plan| Builder { store: self, plan, token, part, rows }))
    }
}

impl Builder<'_> {
    pub async fn list(&self, keys: impl Iterator<Item = String>) -> mysql::Result<()> {
        for key in keys {
            self.part.borrow_mut().push(&key);
            if self.part.borrow().is_full() {
                self.write_part().await?;
            }
        }
        Ok(())
    }

    /// Writes how far it has come. False once the plan is cancelled, or given up for dead.
    pub async fn beat(&self) -> mysql::Result<bool> {
        let sql = format!("UPDATE rowferry_plan SET heartbeat_at = NOW(3), root_count = ?, row_count = ? {OWNED}");
        let roots = self.part.borrow().roots;
        self.change(sqlx::query(sqlx::AssertSqlSafe(sql)).bind(roots).bind(self.rows.get())).await
    }

    /// Opens the plan for review. One that needs no approval, and has no failing check, is approved at once.
    pub async fn finish(&self, built: Built<'_>, contents: &impl Serialize) -> mysql::Result<bool> {
        self.write_part().await?;
        let sql = format!(
            "UPDATE rowferry_plan SET root_count = ?, row_count = ?, part_count = ?, failing_checks = ?, clock = ?, \
             tables = ?, basis = ?, contents = ?, approvals_needed = GREATEST(approvals_needed, ?), \
             state = IF(approvals_needed + failing_checks = 0, 'approved', 'in_review'), \
             built_at = NOW(3), expires_at = NOW(3) + INTERVAL ? MICROSECOND {OWNED}"
        );
        let Built { clock, tables, basis, failing_checks, demand } = built;
        let rows: u64 = tables.iter().map(|table| table.rows).sum();
        let ListPart { roots, number: parts, .. } = *self.part.borrow();
        let update = sqlx::query(sqlx::AssertSqlSafe(sql)).bind(roots).bind(rows).bind(parts);
        let update = update.bind(failing_checks as u64).bind(clock).bind(Json(tables)).bind(Json(basis));
        let lifetime = demand.lifetime.as_millis() as u64 * 1000;
        self.change(update.bind(Json(contents)).bind(demand.approvals).bind(lifetime)).await
    }

    pub async fn fail(&self, reason: &str, contents: &impl Serialize) -> mysql::Result<()> {
        let sql = format!(
            "UPDATE rowferry_plan SET state = 'failed', reason = LEFT(?, 8000), contents = ?, root_count = 0, row_count = 0 {OWNED}"
        );
        self.change(sqlx::query(sqlx::AssertSqlSafe(sql)).bind(reason).bind(Json(contents))).await.map(drop)
    }

    /// Leaves the plan for another process to build from the start.
    pub async fn give_back(&self) -> mysql::Result<()> {
        let sql = format!(
            "UPDATE rowferry_plan SET builder = NULL, heartbeat_at = NULL, root_count = 0, row_count = 0 {OWNED}"
        );
        self.change(sqlx::query(sqlx::AssertSqlSafe(sql))).await.map(drop)
    }

    /// Removes the keys that it wrote, if the plan has failed.
    pub async fn discard(&self) -> mysql::Result<()> {
        match self.store.plan(self.plan.id).await?.is_some_and(|plan| plan.state == super::PlanState::Failed) {
            true => forget_plan(&mut *self.store.connection().await?, self.plan.id).await,
            false => Ok(()),
        }
    }

    async fn write_part(&self) -> mysql::Result<()> {
        let part = self.part.borrow_mut().take();
        if let Some(part) = part {
            let insert = sqlx::query(
                "INSERT INTO rowferry_plan_roots (plan_id, part, preceding_roots, roots) VALUES (?, ?, ?, ?)",
            );
            let insert = insert.bind(self.plan.id).bind(part.number).bind(part.preceding_roots);
            insert.bind(part.lines).execute(&self.store.pool).await?;
        }
        Ok(())
    }

    /// Runs an UPDATE that ends in [`OWNED`].
    async fn change(
        &self,
        update: sqlx::query::Query<'_, sqlx::MySql, sqlx::mysql::MySqlArguments>,
    ) -> mysql::Result<bool> {
        Ok(update.bind(self.plan.id).bind(&self.token).execute(&self.store.pool).await?.rows_affected() > 0)
    }
}
