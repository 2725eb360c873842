//! Changes a built plan while its row is locked, so that the second of two requests sees what the first one did.

use sqlx::{MySql, Transaction};

use super::reading::Plans;
use super::roots::delete_lists;
use super::{Plan, ReviewAction};
use crate::mysql;
use crate::store::runs::{self, RunRequest};
use crate::store::{Actor, JobId, JobOnSource, PlanId, Run, RunId, Store, audit_log};

/// A plan whose row is locked in an open transaction. Dropping it without [`Self::commit`] changes nothing.
pub struct LockedPlan<'a> {
    pub plan: Plan,
    store: &'a Store,
    transaction: Transaction<'static, MySql>,
}

impl<'a> Plans<'a> {
    pub async fn lock(self, id: PlanId) -> mysql::Result<Option<LockedPlan<'a>>> {
        let mut transaction = self.store.pool.begin().await?;
        // The lock is taken in a separate statement, so that the snapshot of the plan's runs is taken after any lock
        // wait.
        let lock = sqlx::query("SELECT id FROM rowferry_plan WHERE id = ? FOR UPDATE");
        lock.bind(id).fetch_optional(&mut *transaction).await?;
        Ok(Plan::read(&mut transaction, id).await?.map(|plan| LockedPlan { plan, store: self.store, transaction }))
    }
}

impl LockedPlan<'_> {
    /// The names of the users who may approve a plan.
    pub async fn reviewers(&mut self) -> mysql::Result<Vec<String>> {
        self.store.users().reviewers(&mut self.transaction).await
    }

    pub async fn runs(&mut self) -> mysql::Result<Vec<Run>> {
        runs::of_plan(&mut self.transaction, self.plan.id).await
    }

    /// Returns the run that an earlier request with the same request key created.
    pub async fn run_with_request_key(&mut self, request: &RunRequest) -> mysql::Result<Option<RunId>> {
        let select = sqlx::query_scalar("SELECT id FROM rowferry_run WHERE request_key = ?").bind(&request.request_key);
        Ok(select.fetch_optional(&mut *self.transaction).await?)
    }

    pub async fn queue_run(
        &mut self,
        subject: JobOnSource<'_>,
        job: JobId,
        request: &RunRequest,
    ) -> mysql::Result<RunId> {
        runs::enqueue(&mut self.transaction, subject, job, request).await
    }

    pub async fn withdraw_run(&mut self, run: RunId, reason: &str) -> mysql::Result<()> {
        runs::withdraw(&mut self.transaction, run, reason).await
    }

    /// Asks the plan's running runs to stop after their current batch.
    pub async fn stop_runs(&mut self, reason: &str) -> mysql::Result<()> {
        runs::stop_runs_of_plan(&mut self.transaction, self.plan.id, reason).await
    }

    pub async fn delete_root_list(&mut self) -> mysql::Result<()> {
        delete_lists(&mut self.transaction, self.plan.id).await
    }

    pub async fn count_comments(&mut self) -> mysql::Result<i64> {
        let count =
            sqlx::query_scalar("SELECT COUNT(*) FROM rowferry_plan_remark WHERE plan_id = ? AND kind = 'comment'");
        Ok(count.bind(self.plan.id).fetch_one(&mut *self.transaction).await?)
    }

    /// Records a review action, with its entry in the audit log.
    pub async fn add_review_entry(&mut self, actor: &Actor, action: ReviewAction, text: &str) -> mysql::Result<()> {
        let (id, connection) = (self.plan.id, &mut *self.transaction);
        let insert = sqlx::query("INSERT INTO rowferry_plan_remark (plan_id, kind, author, text) VALUES (?, ?, ?, ?)");
        insert.bind(id).bind(action).bind(&actor.name).bind(text).execute(&mut *connection).await?;
        audit_log::add(connection, actor, &format!("plan.{}", action.verb()), &format!("plan {id}"), text).await
    }

    /// Writes the changes that were made to [`Self::plan`], and releases the lock.
    pub async fn commit(self) -> mysql::Result<Plan> {
        let Self { plan, mut transaction, .. } = self;
        let update = sqlx::query(
            "UPDATE rowferry_plan SET state = ?, reason = LEFT(?, 8000), approvals_needed = ?, approvals = ?, \
             expires_at = ?, started_at = ? WHERE id = ?",
        );
        let update = update.bind(plan.state).bind(&plan.reason).bind(plan.approvals_needed).bind(&plan.approvals);
        update.bind(plan.expires_at).bind(plan.started_at).bind(plan.id).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(plan)
    }
}
