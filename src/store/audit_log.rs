//! The audit log, which records who did what.

use serde::Serialize;
use sqlx::QueryBuilder;

use super::page::and;
use super::pool::store_part;
use super::{Origin, Page, PageRequest, UtcTime};
use crate::mysql;

/// A user who takes an action, and the interface that they use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Actor {
    pub name: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: UtcTime,
    pub actor: String,
    pub origin: Origin,
    /// The action, such as `run.launch`.
    pub action: String,
    /// The object of the action, such as `run 12`.
    pub subject: String,
    pub detail: String,
}

store_part! {
    /// The log of what people and tokens have done.
    AuditLog, audit_log
}

impl AuditLog<'_> {
    /// Adds an entry. `action` looks like `run.launch`, and `subject` like `run 12` or `job old_orders`.
    pub async fn add(self, actor: &Actor, action: &str, subject: &str, detail: &str) -> mysql::Result<()> {
        mysql::retry_deadlocks(async || add(&mut *self.store.connection().await?, actor, action, subject, detail).await)
            .await
    }

    pub async fn list(
        self,
        actor: Option<&str>,
        action: Option<&str>,
        page: PageRequest,
    ) -> mysql::Result<Page<AuditEntry>> {
        let mut select = QueryBuilder::new(
            "SELECT id, at, actor, origin, action, subject, detail FROM rowferry_audit_log WHERE TRUE",
        );
        and(&mut select, "actor =", actor);
        and(&mut select, "action =", action);
        self.store.page(select, "id", page).await
    }

    /// Returns the distinct actions in the log.
    pub async fn actions(self) -> mysql::Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT DISTINCT action FROM rowferry_audit_log ORDER BY action");
        Ok(select.fetch_all(&self.store.pool).await?)
    }
}

pub(super) async fn add(
    connection: &mut mysql::Connection,
    actor: &Actor,
    action: &str,
    subject: &str,
    detail: &str,
) -> mysql::Result<()> {
    let insert = sqlx::query(
        "INSERT INTO rowferry_audit_log (actor, origin, action, subject, detail) VALUES (?, ?, ?, ?, LEFT(?, 4000))",
    );
    insert.bind(&actor.name).bind(actor.origin).bind(action).bind(subject).bind(detail).execute(connection).await?;
    Ok(())
}
