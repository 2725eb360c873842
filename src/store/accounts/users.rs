//! The users of the dashboard and the API.

use serde::{Deserialize, Serialize};
use sqlx::MySqlConnection;

use crate::mysql;
use crate::store::UtcTime;
use crate::store::column_types::stored_as_text;
use crate::store::pool::store_part;

/// A user's role. Each role has all the permissions of the roles before it.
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
    pub created_at: UtcTime,
}

impl User {
    /// The columns for all fields, from `rowferry_user u`.
    pub(super) const COLUMNS: &str = "u.id, u.name, u.role, u.disabled, u.created_at";
}

store_part! {
    /// The users of the dashboard and the API.
    Users, users
}

impl Users<'_> {
    pub async fn list(self) -> mysql::Result<Vec<User>> {
        let sql = format!("SELECT {} FROM accounts.rowferry_user u ORDER BY u.disabled, u.name", User::COLUMNS);
        Ok(sqlx::query_as(self.store.accounts_sql(&sql)).fetch_all(&self.store.pool).await?)
    }

    /// Returns the user with that name, ignoring case.
    pub async fn get(self, name: &str) -> mysql::Result<Option<User>> {
        let sql = format!("SELECT {} FROM accounts.rowferry_user u WHERE u.name = ?", User::COLUMNS);
        Ok(sqlx::query_as(self.store.accounts_sql(&sql)).bind(name).fetch_optional(&self.store.pool).await?)
    }

    pub async fn has_admin(self) -> mysql::Result<bool> {
        let select = sqlx::query(
            self.store
                .accounts_sql("SELECT 1 FROM accounts.rowferry_user WHERE role = 'admin' AND NOT disabled LIMIT 1"),
        );
        Ok(select.fetch_optional(&self.store.pool).await?.is_some())
    }

    /// Adds a user. It fails with a duplicate-key error if the name is taken.
    pub async fn add(self, name: &str, role: Role, password_hash: Option<&str>) -> mysql::Result<()> {
        self.store.transaction(async |connection| self.insert_user(connection, name, role, password_hash).await).await
    }

    /// Adds an admin, using up a setup link. Returns false if the link is unknown, already used or expired.
    pub async fn add_first_admin(self, link_digest: &str, name: &str, password_hash: &str) -> mysql::Result<bool> {
        let change = async |connection: &mut MySqlConnection| {
            // Every server prints its own link. Locking all of them ensures that only one is used.
            let links = sqlx::query_scalar::<_, String>(self.store.accounts_sql(
            "SELECT digest FROM accounts.rowferry_credential WHERE kind = 'setup' AND expires_at > NOW(3) FOR UPDATE",
        ));
            let is_valid = links.fetch_all(&mut *connection).await?.iter().any(|digest| digest == link_digest);
            if is_valid {
                self.insert_user(connection, name, Role::Admin, Some(password_hash)).await?;
            }
            Ok(is_valid)
        };
        self.store.transaction(change).await
    }

    /// Sets a user's role and whether they are disabled. Returns false and changes nothing if no admin would remain.
    pub async fn set_access(self, id: i64, role: Role, disabled: bool) -> mysql::Result<bool> {
        let change = async |connection: &mut MySqlConnection| {
            let admins = sqlx::query_scalar(self.store.accounts_sql(
                "SELECT id FROM accounts.rowferry_user WHERE role = 'admin' AND NOT disabled FOR UPDATE",
            ));
            let admins: Vec<i64> = admins.fetch_all(&mut *connection).await?;
            let stays_admin = role == Role::Admin && !disabled;
            let is_allowed = stays_admin || admins != [id];
            if is_allowed {
                let update = sqlx::query(
                    self.store.accounts_sql("UPDATE accounts.rowferry_user SET role = ?, disabled = ? WHERE id = ?"),
                );
                update.bind(role).bind(disabled).bind(id).execute(&mut *connection).await?;
            }
            if stays_admin {
                self.delete_setup_links(connection).await?;
            }
            Ok(is_allowed)
        };
        self.store.transaction(change).await
    }

    pub async fn password_hash(self, id: i64) -> mysql::Result<Option<String>> {
        let select = sqlx::query_scalar(
            self.store.accounts_sql("SELECT password_hash FROM accounts.rowferry_user WHERE id = ?"),
        );
        Ok(select.bind(id).fetch_one(&self.store.pool).await?)
    }

    pub async fn set_password_hash(self, id: i64, password_hash: &str) -> mysql::Result<()> {
        let update =
            sqlx::query(self.store.accounts_sql("UPDATE accounts.rowferry_user SET password_hash = ? WHERE id = ?"));
        self.store.execute(update.bind(password_hash).bind(id)).await?;
        Ok(())
    }

    /// Returns the names of the users who may approve a plan.
    pub async fn reviewers(self, connection: &mut MySqlConnection) -> mysql::Result<Vec<String>> {
        let sql = "SELECT name FROM accounts.rowferry_user WHERE role IN ('reviewer', 'admin') AND NOT disabled";
        Ok(sqlx::query_scalar(self.store.accounts_sql(sql)).fetch_all(connection).await?)
    }

    async fn insert_user(
        self,
        connection: &mut MySqlConnection,
        name: &str,
        role: Role,
        hash: Option<&str>,
    ) -> mysql::Result<()> {
        let insert = sqlx::query(
            self.store.accounts_sql("INSERT INTO accounts.rowferry_user (name, role, password_hash) VALUES (?, ?, ?)"),
        );
        insert.bind(name).bind(role).bind(hash).execute(&mut *connection).await?;
        if role == Role::Admin {
            self.delete_setup_links(connection).await?;
        }
        Ok(())
    }

    async fn delete_setup_links(self, connection: &mut MySqlConnection) -> mysql::Result<()> {
        sqlx::query(self.store.accounts_sql("DELETE FROM accounts.rowferry_credential WHERE kind = 'setup'"))
            .execute(connection)
            .await?;
        Ok(())
    }
}
