//! Sessions, bearer tokens and setup links. Only a digest of each secret is stored.

use std::time::Duration;

use serde::Serialize;
use sqlx::QueryBuilder;

use super::users::User;
use crate::mysql;
use crate::store::UtcTime;
use crate::store::column_types::stored_as_text;
use crate::store::page::and;
use crate::store::pool::store_part;

/// An SQL condition that is true if the credential `c` is still valid. A session also ends after twelve hours without
/// use.
const IS_VALID: &str = "(c.expires_at IS NULL OR c.expires_at > NOW(3)) \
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
    /// The purpose of a token, or the address from which a session was started.
    pub label: String,
    pub created_at: UtcTime,
    pub used_at: Option<UtcTime>,
    pub expires_at: Option<UtcTime>,
}

/// The user to whom a credential belongs.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct CredentialOwner {
    #[sqlx(flatten)]
    pub user: User,
    pub credential_id: i64,
    used_lately: bool,
}

store_part! {
    /// Sessions, tokens and setup links.
    Credentials, credentials
}

impl Credentials<'_> {
    pub async fn add(
        self,
        kind: CredentialKind,
        user_id: Option<i64>,
        digest: &str,
        label: &str,
        lifetime: Option<Duration>,
    ) -> mysql::Result<i64> {
        self.store
            .execute(sqlx::query(
                self.store.accounts_sql("DELETE FROM accounts.rowferry_credential WHERE expires_at < NOW(3)"),
            ))
            .await?;
        let insert = sqlx::query(self.store.accounts_sql(
            "INSERT INTO accounts.rowferry_credential (kind, user_id, digest, label, expires_at) \
             VALUES (?, ?, ?, ?, NOW(3) + INTERVAL ? SECOND)",
        ));
        let insert = insert.bind(kind).bind(user_id).bind(digest).bind(label).bind(lifetime.map(|time| time.as_secs()));
        Ok(self.store.execute(insert).await?.last_insert_id().cast_signed())
    }

    /// Returns the owner of a valid credential, unless that user is disabled. It also records the time of use, at most
    /// once a minute.
    pub async fn find_owner(self, kind: CredentialKind, digest: &str) -> mysql::Result<Option<CredentialOwner>> {
        let sql = format!(
            "SELECT {}, c.id AS credential_id, IFNULL(c.used_at > NOW(3) - INTERVAL 1 MINUTE, 0) AS used_lately \
             FROM accounts.rowferry_credential c JOIN accounts.rowferry_user u ON u.id = c.user_id \
             WHERE c.digest = ? AND c.kind = ? AND NOT u.disabled AND {IS_VALID}",
            User::COLUMNS
        );
        let select = sqlx::query_as::<_, CredentialOwner>(self.store.accounts_sql(&sql)).bind(digest).bind(kind);
        let found = select.fetch_optional(&self.store.pool).await?;
        if let Some(bearer) = found.as_ref().filter(|bearer| !bearer.used_lately) {
            let update = sqlx::query(
                self.store.accounts_sql("UPDATE accounts.rowferry_credential SET used_at = NOW(3) WHERE id = ?"),
            );
            self.store.execute(update.bind(bearer.credential_id)).await?;
        }
        Ok(found)
    }

    pub async fn is_setup_link(self, digest: &str) -> mysql::Result<bool> {
        let sql = format!(
            "SELECT 1 FROM accounts.rowferry_credential c WHERE c.digest = ? AND c.kind = 'setup' AND {IS_VALID}"
        );
        Ok(sqlx::query(self.store.accounts_sql(&sql)).bind(digest).fetch_optional(&self.store.pool).await?.is_some())
    }

    /// Returns the valid sessions and tokens of one user or of all users, newest first.
    pub async fn list(self, user_id: Option<i64>) -> mysql::Result<Vec<Credential>> {
        let mut select = QueryBuilder::new(
            self.store
                .accounts_sql(&format!(
                    "SELECT c.id, c.kind, u.name AS user, c.label, c.created_at, c.used_at, c.expires_at \
             FROM accounts.rowferry_credential c JOIN accounts.rowferry_user u ON u.id = c.user_id WHERE {IS_VALID}"
                ))
                .0,
        );
        and(&mut select, "c.user_id =", user_id);
        Ok(select.push(" ORDER BY c.id DESC").build_query_as().fetch_all(&self.store.pool).await?)
    }

    pub async fn remove(self, id: i64) -> mysql::Result<()> {
        self.store
            .execute(
                sqlx::query(self.store.accounts_sql("DELETE FROM accounts.rowferry_credential WHERE id = ?")).bind(id),
            )
            .await?;
        Ok(())
    }

    /// Removes a user's credentials: those of one kind, or all.
    pub async fn remove_all(self, user_id: i64, kind: Option<CredentialKind>) -> mysql::Result<()> {
        let mut delete =
            QueryBuilder::new(self.store.accounts_sql("DELETE FROM accounts.rowferry_credential WHERE user_id = ").0);
        delete.push_bind(user_id);
        and(&mut delete, "kind =", kind);
        self.store.execute(delete.build()).await?;
        Ok(())
    }
}
