//! Attempts to sign in that have not succeeded.

use std::time::Duration;

use super::Store;
use crate::mysql;

/// How many recent attempts share something with one attempt, which is among them.
#[derive(Debug, Clone, Copy)]
pub struct Attempts {
    pub id: i64,
    pub same_account: i64,
    pub same_address: i64,
    pub same_both: i64,
}

impl Store {
    /// Notes an attempt before its password is checked, so that attempts sent all at once are counted too.
    pub async fn note_attempt(&self, account: &str, address: &str, window: Duration) -> mysql::Result<Attempts> {
        let insert =
            sqlx::query(self.on_accounts("INSERT INTO accounts.rowferry_sign_in (account, address) VALUES (?, ?)"));
        let id = insert.bind(account).bind(address).execute(&self.pool).await?.last_insert_id().cast_signed();
        let count = sqlx::query_as(self.on_accounts(
            "SELECT COUNT(IF(account = ?, 1, NULL)), COUNT(IF(address = ?, 1, NULL)), \
             COUNT(IF(account = ? AND address = ?, 1, NULL)) \
             FROM accounts.rowferry_sign_in WHERE at > NOW(3) - INTERVAL ? SECOND",
        ));
        let count = count.bind(account).bind(address).bind(account).bind(address).bind(window.as_secs());
        let (same_account, same_address, same_both) = count.fetch_one(&self.pool).await?;
        Ok(Attempts { id, same_account, same_address, same_both })
    }

    pub async fn forget_attempt(&self, id: i64) -> mysql::Result<()> {
        sqlx::query(self.on_accounts("DELETE FROM accounts.rowferry_sign_in WHERE id = ?"))
            .bind(id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Forgets an account's attempts from one address, and everyone's that are too old to count.
    pub async fn forget_attempts(&self, account: &str, address: &str, window: Duration) -> mysql::Result<()> {
        let delete = sqlx::query(
            self.on_accounts("DELETE FROM accounts.rowferry_sign_in WHERE (account = ? AND address = ?) OR at < NOW(3) - INTERVAL ? SECOND"),
        );
        delete.bind(account).bind(address).bind(window.as_secs()).execute(&self.pool).await?;
        Ok(())
    }
}
