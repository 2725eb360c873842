//! Who did what.

use serde::Serialize;
use sqlx::QueryBuilder;

use super::page::and;
use super::{Moment, Origin, Page, Slice, Store};
use crate::mysql;

/// Someone who acts, and through which interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Actor {
    pub name: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: Moment,
    pub actor: String,
    pub origin: Origin,
    /// What was done, such as `run.launch`.
    pub action: String,
    /// What it was done to, such as `run 12`.
    pub subject: String,
    pub detail: String,
}

impl Store {
    /// `action` reads like `run.launch`, and `subject` like `run 12` or `job old_orders`.
    pub async fn log_action(&self, actor: &Actor, action: &str, subject: &str, detail: &str) -> mysql::Result<()> {
        add(&mut *self.connection().await?, actor, action, subject, detail).await
    }

    pub async fn audit_log(
        &self,
        actor: Option<&str>,
        action: Option<&str>,
        slice: Slice,
    ) -> mysql::Result<Page<AuditEntry>> {
        let mut select = QueryBuilder::new(
            "SELECT id, at, actor, origin, action, subject, detail FROM rowferry_audit_log WHERE TRUE",
        );
        and(&mut select, "actor =", actor);
        and(&mut select, "action =", action);
        self.page(select, "id", slice).await
    }

    /// Every action that the log holds, once.
    pub async fn logged_actions(&self) -> mysql::Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT DISTINCT action FROM rowferry_audit_log ORDER BY action");
        Ok(select.fetch_all(&self.pool).await?)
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
