//! Stores a plan from its proposal until it is built.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use serde::Serialize;

use super::reading::Plans;
use super::roots::delete_lists;
use super::uncopied::UncopiedRows;
use super::{Basis, Plan, PlanTable};
use crate::config::Mode;
use crate::mysql;
use crate::row::Tuples;
use crate::store::binding::{Record, bind};
use crate::store::ledger::ListPart;
use crate::store::{Actor, JobOnSource, Json, PlanId, Store, audit_log};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    /// Either `archive` or `purge`.
    pub mode: Mode,
    pub force_triggers: bool,
    /// A proposal that repeats a key returns the plan that the first one created. A key has at most 64 characters.
    pub request_key: Option<String>,
}

/// The results of building a plan.
pub struct BuildResult<'a> {
    /// The cutoff time, in microseconds since 1970.
    pub clock: i64,
    pub tables: &'a [PlanTable],
    pub basis: &'a Basis,
    pub failing_checks: usize,
    pub approvals_needed: u32,
    /// How long the plan can wait for its run to start.
    pub lifetime: Duration,
}

/// One process's claim on a plan that is being built. Its updates take effect only while it still has that claim.
pub struct Builder<'a> {
    store: &'a Store,
    pub plan: Plan,
    token: String,
    /// The root keys that have not been written yet.
    part: RefCell<ListPart>,
    pub rows: Cell<u64>,
}

const WHERE_CLAIMED: &str = "WHERE id = ? AND builder = ? AND state = 'building'";

impl<'a> Plans<'a> {
    /// Records a new plan in the state `building`, with its entry in the audit log. An executor then builds it.
    pub async fn add(
        self,
        subject: JobOnSource<'_>,
        proposal: &Proposal,
        approvals_needed: u32,
        actor: &Actor,
    ) -> mysql::Result<Plan> {
        let job = subject.job;
        let add = async |connection: &mut mysql::Connection| {
            let insert = sqlx::query(
                "INSERT INTO rowferry_plan (job, job_fingerprint, mode, force_triggers, author, origin, request_key, state, \
                 approvals_needed, approvals) VALUES (?, ?, ?, ?, ?, ?, ?, 'building', ?, '[]')",
            );
            let insert =
                insert.bind(&job.name).bind(job.fingerprint()).bind(proposal.mode).bind(proposal.force_triggers);
            let insert = insert.bind(&actor.name).bind(actor.origin).bind(&proposal.request_key).bind(approvals_needed);
            let id = match insert.execute(&mut *connection).await.map_err(mysql::Error::from) {
                Err(error) if error.class == mysql::ErrorClass::Duplicate => {
                    let select = sqlx::query_scalar("SELECT id FROM rowferry_plan WHERE request_key = ?");
                    return Ok(select.bind(&proposal.request_key).fetch_one(connection).await?);
                }
                inserted => PlanId(inserted?.last_insert_id().cast_signed()),
            };
            bind(connection, Record::Plan(id), subject).await?;
            let detail = format!("{} of {}", proposal.mode, job.name);
            audit_log::add(connection, actor, "plan.propose", &format!("plan {id}"), &detail).await.map(|()| id)
        };
        let id = self.store.transaction(add).await?;
        self.get(id)
            .await?
            .ok_or_else(|| mysql::Error::unexpected(format!("plan {id} is missing from the tracking tables")))
    }

    /// Claims a plan for building. Returns `None` if another process has claimed it, or if it was cancelled.
    pub async fn start_building(self, id: PlanId) -> mysql::Result<Option<Builder<'a>>> {
        let token = format!("{:032x}", rand::random::<u128>());
        let claim = sqlx::query(
            "UPDATE rowferry_plan SET builder = ?, heartbeat_at = NOW(3) \
             WHERE id = ? AND builder IS NULL AND state = 'building'",
        );
        if self.store.execute(claim.bind(&token).bind(id)).await?.rows_affected() == 0 {
            return Ok(None);
        }
        self.store.transaction(async |connection| delete_lists(connection, id).await).await?;
        let (part, rows) = Default::default();
        Ok(self.get(id).await?.map(|plan| Builder { store: self.store, plan, token, part, rows }))
    }
}

impl Builder<'_> {
    pub async fn add_roots(&self, keys: impl Iterator<Item = String>) -> mysql::Result<()> {
        for key in keys {
            self.part.borrow_mut().push(&key);
            if self.part.borrow().is_full() {
                self.write_part().await?;
            }
        }
        Ok(())
    }

    /// Records rows of a table that have no identical copy in the archive.
    pub async fn add_uncopied(&self, table: &str, keys: &Tuples) -> mysql::Result<()> {
        let list = UncopiedRows::new(&self.store.endpoint.database, self.plan.id, table);
        self.store.transaction(async |connection| list.add(connection, keys).await).await
    }

    /// Forgets the keys that have been added, so that the rows can be counted again.
    pub async fn start_over(&self) -> mysql::Result<()> {
        self.part.take();
        self.store.transaction(async |connection| delete_lists(connection, self.plan.id).await).await
    }

    /// Writes the progress so far. Returns false if the plan was cancelled, or this builder was declared dead.
    pub async fn heartbeat(&self) -> mysql::Result<bool> {
        let sql =
            format!("UPDATE rowferry_plan SET heartbeat_at = NOW(3), root_count = ?, row_count = ? {WHERE_CLAIMED}");
        let roots = self.part.borrow().roots;
        self.update_if_claimed(sqlx::query(sqlx::AssertSqlSafe(sql)).bind(roots).bind(self.rows.get())).await
    }

    /// Opens the plan for review. A plan that needs no approval and has no failing check is approved immediately.
    pub async fn finish(&self, built: BuildResult<'_>, contents: &impl Serialize) -> mysql::Result<bool> {
        self.write_part().await?;
        let sql = format!(
            "UPDATE rowferry_plan SET root_count = ?, row_count = ?, part_count = ?, failing_checks = ?, clock = ?, \
             tables = ?, basis = ?, contents = ?, approvals_needed = GREATEST(approvals_needed, ?), \
             state = IF(approvals_needed + failing_checks = 0, 'approved', 'in_review'), \
             built_at = NOW(3), expires_at = NOW(3) + INTERVAL ? MICROSECOND {WHERE_CLAIMED}"
        );
        let BuildResult { clock, tables, basis, failing_checks, approvals_needed, lifetime } = built;
        let rows: u64 = tables.iter().map(|table| table.rows).sum();
        let ListPart { roots, number: parts, .. } = *self.part.borrow();
        let update = sqlx::query(sqlx::AssertSqlSafe(sql)).bind(roots).bind(rows).bind(parts);
        let update = update.bind(failing_checks as u64).bind(clock).bind(Json(tables)).bind(Json(basis));
        let lifetime = lifetime.as_millis() as u64 * 1000;
        self.update_if_claimed(update.bind(Json(contents)).bind(approvals_needed).bind(lifetime)).await
    }

    pub async fn fail(&self, reason: &str, contents: &impl Serialize) -> mysql::Result<()> {
        let sql = format!(
            "UPDATE rowferry_plan SET state = 'failed', reason = LEFT(?, 8000), contents = ?, root_count = 0, row_count = 0 {WHERE_CLAIMED}"
        );
        self.update_if_claimed(sqlx::query(sqlx::AssertSqlSafe(sql)).bind(reason).bind(Json(contents))).await.map(drop)
    }

    /// Releases the plan, so that another process can build it from the start.
    pub async fn release(&self) -> mysql::Result<()> {
        let sql = format!(
            "UPDATE rowferry_plan SET builder = NULL, heartbeat_at = NULL, root_count = 0, row_count = 0 {WHERE_CLAIMED}"
        );
        self.update_if_claimed(sqlx::query(sqlx::AssertSqlSafe(sql))).await.map(drop)
    }

    /// Deletes the keys that were written, if the plan has failed.
    pub async fn discard(&self) -> mysql::Result<()> {
        match self.store.plans().get(self.plan.id).await?.is_some_and(|plan| plan.state == super::PlanState::Failed) {
            true => self.start_over().await,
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
            self.store.execute(insert.bind(part.lines)).await?;
        }
        Ok(())
    }

    /// Runs an UPDATE that ends in [`WHERE_CLAIMED`], and returns whether it matched the plan.
    async fn update_if_claimed(
        &self,
        update: sqlx::query::Query<'_, sqlx::MySql, sqlx::mysql::MySqlArguments>,
    ) -> mysql::Result<bool> {
        Ok(self.store.execute(update.bind(self.plan.id).bind(&self.token)).await?.rows_affected() > 0)
    }
}
