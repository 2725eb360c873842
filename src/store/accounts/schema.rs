//! Users, sessions and tokens are stored in their own schema, so that accounts that may read the archive cannot read
//! them.

use sqlx::{AssertSqlSafe, Connection as _};

use crate::mysql::{self, Connection, ErrorClass, ident, literal};
use crate::schema::Grants;
use crate::store::{Store, migrate};

/// The migrations create these tables in the tracking schema. They are copied to the accounts schema from there, and
/// any rows are moved.
const TABLES: [&str; 3] = ["rowferry_user", "rowferry_credential", "rowferry_sign_in"];

impl Store {
    /// The privileges that the destination's account needs on the accounts schema.
    pub const ACCOUNTS_PRIVILEGES: [&str; 5] = ["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE"];

    /// Sets up the accounts schema. Call it after [`Self::migrate`], and before anything that reads or writes accounts.
    pub async fn open_accounts(&self) -> mysql::Result<()> {
        if self.accounts_schema == self.endpoint.database {
            return Ok(());
        }
        let mut connection = self.endpoint.connect_tracking().await?;
        match self.move_accounts(&mut connection).await {
            Err(error) if error.class == ErrorClass::Denied => {
                let (schema, grants) = (&self.accounts_schema, Grants::read(&mut connection).await?);
                Err(mysql::Error::unexpected(format!(
                    "users, sessions and tokens are stored in the schema {schema}, \
                     but the account may not use it: {error}.\n\
                     Run this statement on the destination:\n{}",
                    grants.grant_on_schema(&Self::ACCOUNTS_PRIVILEGES, schema)
                )))
            }
            moved => moved.and(connection.close().await.map_err(Into::into)),
        }
    }

    /// Replaces `accounts.` in a statement with the name of the accounts schema.
    pub(super) fn accounts_sql(&self, sql: &str) -> AssertSqlSafe<String> {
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
                "users and sessions cannot be moved from the schema {} to {}, which already has some. \
                 Set `destination.accounts_schema` to an unused schema",
                self.endpoint.database, self.accounts_schema
            ))),
            moved => moved.map(drop),
        }
    }
}
