//! Sessions, bearer tokens and setup links. Only a digest of each secret is kept.

use std::time::Duration;

use serde::Serialize;
use sqlx::QueryBuilder;

use super::page::and;
use super::stored::stored_as_text;
use super::users::User;
use super::{Moment, Store};
use crate::mysql;

/// Holds for a credential `c` that still counts. A session also ends after twelve hours without use.
const IS_LIVE: &str = "(c.expires_at IS NULL OR c.expires_at > NOW(3)) \
    AND (c.kind <> 'session' OR IFNULL(c.used_at, c.created_at) > NOW(3) - INTERVAL 12 HOUR)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CredentialKind {
    Session,
    Token,
    Setup,
}

stored_as_text!(CredentialKind);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow)]
pub struct Credential {
    pub id: i64,
    pub kind: CredentialKind,
    pub user: String,
    /// What a token is for, or the address that a session began at.
    pub label: String,
    pub created_at: Moment,
    pub used_at: Option<Moment>,
    pub expires_at: Option<Moment>,
}

/// The user whom a credential stands for.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Bearer {
    #[sqlx(flatten)]
    pub user: User,
    pub credential_id: i64,
    used_lately: bool,
}

impl Store {
    pub async fn add_credential(
        &self,
        kind: CredentialKind,
        user_id: Option<i64>,
        digest: &str,
        label: &str,
        lifetime: Option<Duration>,
    ) -> mysql::Result<i64> {
        sqlx::query(self.on_accounts("DELETE FROM accounts.rowferry_credential WHERE expires_at < NOW(3)"))
            .execute(&self.pool)
            .await?;
        let insert = sqlx::query(self.on_accounts(
            "INSERT INTO accounts.rowferry_credential (kind, user_id, digest, label, expires_at) \
             VALUES (?, ?, ?, ?, NOW(3) + INTERVAL ? SECOND)",
        ));
        let insert = insert.bind(kind).bind(user_id).bind(digest).bind(label).bind(lifetime.map(|time| time.as_secs()));
        Ok(insert.execute(&self.pool).await?.last_insert_id().cast_signed())
    }

    /// Who holds a live credential, unless they are disabled. Its use is noted, to the minute.
    pub async fn bearer(&self, kind: CredentialKind, digest: &str) -> mysql::Result<Option<Bearer>> {
        let sql = format!(
            "SELECT {}, c.id AS credential_id, IFNULL(c.used_at > NOW(3) - INTERVAL 1 MINUTE, 0) AS used_lately \
             FROM accounts.rowferry_credential c JOIN accounts.rowferry_user u ON u.id = c.user_id \
             WHERE c.digest = ? AND c.kind = ? AND NOT u.disabled AND {IS_LIVE}",
            User::COLUMNS
        );
        let select = sqlx::query_as::<_, Bearer>(self.on_accounts(&sql)).bind(digest).bind(kind);
        let found = select.fetch_optional(&self.pool).await?;
        if let Some(bearer) = found.as_ref().filter(|bearer| !bearer.used_lately) {
            let update =
                sqlx::query(self.on_accounts("UPDATE accounts.rowferry_credential SET used_at = NOW(3) WHERE id = ?"));
            update.bind(bearer.credential_id).execute(&self.pool).await?;
        }
        Ok(found)
    }

    pub async fn is_setup_link(&self, digest: &str) -> mysql::Result<bool> {
        let sql = format!(
            "SELECT 1 FROM accounts.rowferry_credential c WHERE c.digest = ? AND c.kind = 'setup' AND {IS_LIVE}"
        );
        Ok(sqlx::query(self.on_accounts(&sql)).bind(digest).fetch_optional(&self.pool).await?.is_some())
    }

    /// The live sessions and tokens of one user, or of all; newest first.
    pub async fn credentials(&self, user_id: Option<i64>) -> mysql::Result<Vec<Credential>> {
        let mut select = QueryBuilder::new(
            self.on_accounts(&format!(
                "SELECT c.id, c.kind, u.name AS user, c.label, c.created_at, c.used_at, c.expires_at \
             FROM accounts.rowferry_credential c JOIN accounts.rowferry_user u ON u.id = c.user_id WHERE {IS_LIVE}"
            ))
            .0,
        );
        and(&mut select, "c.user_id =", user_id);
        Ok(select.push(" ORDER BY c.id DESC").build_query_as().fetch_all(&self.pool).await?)
    }

    pub async fn remove_credential(&self, id: i64) -> mysql::Result<()> {
        sqlx::query(self.on_accounts("DELETE FROM accounts.rowferry_credential WHERE id = ?"))
            .bind(id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Removes a user's credentials: those of one kind, or all.
    pub async fn remove_credentials(&self, user_id: i64, kind: Option<CredentialKind>) -> mysql::Result<()> {
        let mut delete =
            QueryBuilder::new(self.on_accounts("DELETE FROM accounts.rowferry_credential WHERE user_id = ").0);
        delete.push_bind(user_id);
        and(&mut delete, "kind =", kind);
        delete.build().execute(&self.pool).await?;
        Ok(())
    }
}
