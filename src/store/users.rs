//! Who may use the dashboard and the API.

use serde::{Deserialize, Serialize};
use sqlx::MySqlConnection;

use super::stored::stored_as_text;
use super::{Moment, Store};
use crate::mysql;

/// Each role may do all that the ones before it may.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Viewer,
    Operator,
    Reviewer,
    Admin,
}

stored_as_text!(Role);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct User {
    pub id: i64,
    pub name: String,
    pub role: Role,
    pub disabled: bool,
    pub created_at: Moment,
}

impl User {
    /// Every field, from `rowferry_user u`.
    pub(super) const COLUMNS: &str = "u.id, u.name, u.role, u.disabled, u.created_at";
}

impl Store {
    pub async fn users(&self) -> mysql::Result<Vec<User>> {
        let sql = format!("SELECT {} FROM accounts.rowferry_user u ORDER BY u.disabled, u.name", User::COLUMNS);
        Ok(sqlx::query_as(self.on_accounts(&sql)).fetch_all(&self.pool).await?)
    }

    /// The user of that name, in any capitals.
    pub async fn user(&self, name: &str) -> mysql::Result<Option<User>> {
        let sql = format!("SELECT {} FROM accounts.rowferry_user u WHERE u.name = ?", User::COLUMNS);
        Ok(sqlx::query_as(self.on_accounts(&sql)).bind(name).fetch_optional(&self.pool).await?)
    }

    pub async fn has_admin(&self) -> mysql::Result<bool> {
        let select = sqlx::query(
            self.on_accounts("SELECT 1 FROM accounts.rowferry_user WHERE role = 'admin' AND NOT disabled LIMIT 1"),
        );
        Ok(select.fetch_optional(&self.pool).await?.is_some())
    }

    /// Fails as a duplicate if the name is taken.
    pub async fn add_user(&self, name: &str, role: Role, password_hash: Option<&str>) -> mysql::Result<()> {
        let mut transaction = self.pool.begin().await?;
        self.insert_user(&mut transaction, name, role, password_hash).await?;
        Ok(transaction.commit().await?)
    }

    /// Adds an admin in exchange for a setup link. False if that link is unknown, used or too old.
    pub async fn add_first_admin(&self, link_digest: &str, name: &str, password_hash: &str) -> mysql::Result<bool> {
        let mut transaction = self.pool.begin().await?;
        // Every server prints a link of its own. Locking them all lets only one be used.
        let links = sqlx::query_scalar::<_, String>(self.on_accounts(
            "SELECT digest FROM accounts.rowferry_credential WHERE kind = 'setup' AND expires_at > NOW(3) FOR UPDATE",
        ));
        let is_valid = links.fetch_all(&mut *transaction).await?.iter().any(|digest| digest == link_digest);
        if is_valid {
            self.insert_user(&mut transaction, name, Role::Admin, Some(password_hash)).await?;
        }
        transaction.commit().await?;
        Ok(is_valid)
    }

    /// False, with nothing changed, if the last admin would be lost.
    pub async fn set_standing(&self, id: i64, role: Role, disabled: bool) -> mysql::Result<bool> {
        let mut transaction = self.pool.begin().await?;
        let admins = sqlx::query_scalar(
            self.on_accounts("SELECT id FROM accounts.rowferry_user WHERE role = 'admin' AND NOT disabled FOR UPDATE"),
        );
        let admins: Vec<i64> = admins.fetch_all(&mut *transaction).await?;
        let stays_admin = role == Role::Admin && !disabled;
        let is_allowed = stays_admin || admins != [id];
        if is_allowed {
            let update =
                sqlx::query(self.on_accounts("UPDATE accounts.rowferry_user SET role = ?, disabled = ? WHERE id = ?"));
            update.bind(role).bind(disabled).bind(id).execute(&mut *transaction).await?;
        }
        if stays_admin {
            self.void_setup_links(&mut transaction).await?;
        }
        transaction.commit().await?;
        Ok(is_allowed)
    }

    pub async fn password_hash(&self, id: i64) -> mysql::Result<Option<String>> {
        let select =
            sqlx::query_scalar(self.on_accounts("SELECT password_hash FROM accounts.rowferry_user WHERE id = ?"));
        Ok(select.bind(id).fetch_one(&self.pool).await?)
    }

    pub async fn set_password_hash(&self, id: i64, password_hash: &str) -> mysql::Result<()> {
        let update = sqlx::query(self.on_accounts("UPDATE accounts.rowferry_user SET password_hash = ? WHERE id = ?"));
        update.bind(password_hash).bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// The names of those who may approve a plan.
    pub(super) async fn reviewers(&self, connection: &mut MySqlConnection) -> mysql::Result<Vec<String>> {
        let sql = "SELECT name FROM accounts.rowferry_user WHERE role IN ('reviewer', 'admin') AND NOT disabled";
        Ok(sqlx::query_scalar(self.on_accounts(sql)).fetch_all(connection).await?)
    }

    async fn insert_user(
        &self,
        connection: &mut MySqlConnection,
        name: &str,
        role: Role,
        hash: Option<&str>,
    ) -> mysql::Result<()> {
        let insert = sqlx::query(
            self.on_accounts("INSERT INTO accounts.rowferry_user (name, role, password_hash) VALUES (?, ?, ?)"),
        );
        insert.bind(name).bind(role).bind(hash).execute(&mut *connection).await?;
        if role == Role::Admin {
            self.void_setup_links(connection).await?;
        }
        Ok(())
    }

    async fn void_setup_links(&self, connection: &mut MySqlConnection) -> mysql::Result<()> {
        sqlx::query(self.on_accounts("DELETE FROM accounts.rowferry_credential WHERE kind = 'setup'"))
            .execute(connection)
            .await?;
        Ok(())
    }
}
