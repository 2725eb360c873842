//! Users, sessions and tokens have a schema of their own, so that those who may read the archive cannot read them.

use sqlx::{AssertSqlSafe, Connection as _};

use super::{Store, migrate};
use crate::mysql::{self, Connection, ErrorClass, ident, literal};
use crate::schema::Grants;

/// The migrations make these in the tracking schema. From there they are copied, with any rows that they have.
const TABLES: [&str; 3] = ["rowferry_user", "rowferry_credential", "rowferry_sign_in"];

impl Store {
    /// The privileges that the destination's account needs on that schema.
    pub const ACCOUNTS_PRIVILEGES: [&str; 5] = ["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE"];

    /// Makes the schema ready. Call it after [`Self::migrate`], and before anything that reads or writes accounts.
    pub async fn open_accounts(&self) -> mysql::Result<()> {
        if self.accounts_schema == self.endpoint.database {
            return Ok(());
        }
        let mut connection = self.endpoint.connect_tracking().await?;
        match self.move_accounts(&mut connection).await {
            Err(error) if error.class == ErrorClass::Denied => {
                let (schema, grants) = (&self.accounts_schema, Grants::read(&mut connection).await?);
                Err(mysql::Error::unexpected(format!(
                    "users, sessions and tokens are kept in the schema {schema}, and the account may not use it: {error}.\n\
                     Grant this on the destination:\n{}",
                    grants.grant_on_schema(&Self::ACCOUNTS_PRIVILEGES, schema)
                )))
            }
            moved => moved.and(connection.close().await.map_err(Into::into)),
        }
    }

    /// A statement in which `accounts.` stands for that schema.
    pub(super) fn on_accounts(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(sql.replace("accounts.", &format!("{}.", ident(&self.accounts_schema))))
    }

    async fn move_accounts(&self, connection: &mut Connection) -> mysql::Result<()> {
        let schema = ident(&self.accounts_schema);
        let has_tables = format!(
            "SELECT COUNT(*) = {} FROM information_schema.tables WHERE table_schema = {} AND table_name IN ('{}')",
            TABLES.len(),
            literal(&self.accounts_schema),
            TABLES.join("', '")
        );
        let is_empty = TABLES.map(|table| format!("NOT EXISTS (SELECT 1 FROM {table})")).join(" AND ");
        let state = mysql::query_one(connection, format!("SELECT ({has_tables}), {is_empty}")).await?;
        if state.flag(0) && state.flag(1) {
            return Ok(());
        }
        migrate::lock(connection).await?;
        let mut statements = vec![format!("CREATE DATABASE IF NOT EXISTS {schema} CHARACTER SET utf8mb4")];
        statements.extend(TABLES.map(|table| format!("CREATE TABLE IF NOT EXISTS {schema}.{table} LIKE {table}")));
        statements.push("BEGIN".to_owned());
        statements.extend(
            TABLES.map(|table| format!("INSERT INTO {schema}.{table} SELECT * FROM {table}; DELETE FROM {table}")),
        );
        match mysql::execute(connection, statements.join("; ") + "; COMMIT").await {
            Err(error) if error.class == ErrorClass::Duplicate => Err(mysql::Error::unexpected(format!(
                "both {} and {} have users or sessions, so they cannot be moved there. \
                 Name an unused schema as `destination.accounts_schema`",
                self.endpoint.database, self.accounts_schema
            ))),
            moved => moved.map(drop),
        }
    }
}
