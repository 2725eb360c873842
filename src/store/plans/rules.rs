//! The table `rowferry_review_rule`, which has the strictest `review` settings that any config has had for each table.

use sqlx::{AssertSqlSafe, QueryBuilder};

use crate::mysql::{self, ident};
use crate::store::pool::store_part;
use crate::store::{Actor, UtcTime, audit_log};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct RuleEntry {
    pub id: i64,
    pub source_schema: String,
    pub root_table: String,
    pub table_name: String,
    /// The source's identity. It is empty if the source could not be reached when the rule was recorded.
    pub server: String,
    pub job: String,
    #[sqlx(flatten)]
    pub terms: RuleTerms,
    pub recorded_at: UtcTime,
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct RuleTerms {
    pub purge_approvals: u32,
    pub archive_approvals: u32,
    pub lifetime_ms: u64,
}

/// The tables that a rule applies to. All names are in lower case.
#[derive(Clone, Copy)]
pub struct RuleScope<'a> {
    pub schema: &'a str,
    pub root_table: &'a str,
    pub tables: &'a [String],
}

store_part! {
    /// The recorded review rules.
    ReviewRules, review_rules
}

impl ReviewRules<'_> {
    /// Returns the entries in one tracking schema of this server, sorted by source schema and root table.
    pub async fn list(self, tracking_schema: &str) -> mysql::Result<Vec<RuleEntry>> {
        let sql = format!(
            "SELECT id, source_schema, root_table, table_name, server, job, purge_approvals, archive_approvals, \
             lifetime_ms, recorded_at FROM {}.rowferry_review_rule ORDER BY source_schema, root_table, id",
            ident(tracking_schema)
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.store.pool).await?)
    }

    /// The other schemas of this server that have tracking tables.
    pub async fn other_tracking_schemas(self) -> mysql::Result<Vec<String>> {
        let sql = "SELECT table_schema FROM information_schema.tables \
            WHERE table_name = 'rowferry_review_rule' AND table_schema <> DATABASE()";
        Ok(mysql::query(&mut *self.store.connection().await?, sql).await?.iter().map(|row| row.text(0)).collect())
    }

    /// Records a rule. A table that already has one keeps the stricter value of each setting.
    pub async fn tighten(self, scope: RuleScope<'_>, server: &str, job: &str, terms: RuleTerms) -> mysql::Result<()> {
        let RuleTerms { purge_approvals, archive_approvals, lifetime_ms } = terms;
        let mut insert = QueryBuilder::new(
            "INSERT INTO rowferry_review_rule (source_schema, root_table, table_name, server, job, \
             purge_approvals, archive_approvals, lifetime_ms) ",
        );
        insert.push_values(scope.tables, |mut row, table| {
            row.push_bind(scope.schema).push_bind(scope.root_table).push_bind(table).push_bind(server).push_bind(job);
            row.push_bind(purge_approvals).push_bind(archive_approvals).push_bind(lifetime_ms);
        });
        insert.push(format_args!(
            " ON DUPLICATE KEY UPDATE purge_approvals = GREATEST(purge_approvals, {purge_approvals}), \
             archive_approvals = GREATEST(archive_approvals, {archive_approvals}), \
             lifetime_ms = LEAST(lifetime_ms, {lifetime_ms})"
        ));
        self.store.execute(insert.build()).await.map(drop)
    }

    /// Removes a rule, and adds an entry with `detail` to the audit log in the same transaction.
    pub async fn remove(self, schema: &str, root_table: &str, actor: &Actor, detail: &str) -> mysql::Result<()> {
        let remove = async |connection: &mut mysql::Connection| {
            let delete = sqlx::query("DELETE FROM rowferry_review_rule WHERE source_schema = ? AND root_table = ?");
            delete.bind(schema).bind(root_table).execute(&mut *connection).await?;
            audit_log::add(connection, actor, "rule.lift", &format!("table {schema}.{root_table}"), detail).await
        };
        self.store.transaction(remove).await
    }
}
