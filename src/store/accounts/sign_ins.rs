//! Failed attempts to sign in.

use std::time::Duration;

use crate::mysql;
use crate::store::pool::store_part;

/// The id of an attempt, and how many recent attempts have the same account, address or both. The counts include the
/// attempt itself.
#[derive(Debug, Clone, Copy)]
pub struct Attempts {
    pub id: i64,
    pub same_account: i64,
    pub same_address: i64,
    pub same_both: i64,
}

store_part! {
    /// Failed attempts to sign in.
    SignIns, sign_ins
}

impl SignIns<'_> {
    /// Records an attempt before its password is checked, so that concurrent attempts are counted too.
    pub async fn record(self, account: &str, address: &str, window: Duration) -> mysql::Result<Attempts> {
        let insert = sqlx::query(
            self.store.accounts_sql("INSERT INTO accounts.rowferry_sign_in (account, address) VALUES (?, ?)"),
        );
        let id = self.store.execute(insert.bind(account).bind(address)).await?.last_insert_id().cast_signed();
        let count = sqlx::query_as(self.store.accounts_sql(
            "SELECT COUNT(IF(account = ?, 1, NULL)), COUNT(IF(address = ?, 1, NULL)), \
             COUNT(IF(account = ? AND address = ?, 1, NULL)) \
             FROM accounts.rowferry_sign_in WHERE at > NOW(3) - INTERVAL ? SECOND",
        ));
        let count = count.bind(account).bind(address).bind(account).bind(address).bind(window.as_secs());
        let (same_account, same_address, same_both) = count.fetch_one(&self.store.pool).await?;
        Ok(Attempts { id, same_account, same_address, same_both })
    }

    pub async fn forget(self, id: i64) -> mysql::Result<()> {
        self.store
            .execute(
                sqlx::query(self.store.accounts_sql("DELETE FROM accounts.rowferry_sign_in WHERE id = ?")).bind(id),
            )
            .await?;
        Ok(())
    }

    /// Deletes an account's attempts from one address, and all attempts that are too old to count.
    pub async fn forget_all(self, account: &str, address: &str, window: Duration) -> mysql::Result<()> {
        let delete = sqlx::query(
            self.store.accounts_sql("DELETE FROM accounts.rowferry_sign_in WHERE (account = ? AND address = ?) OR at < NOW(3) - INTERVAL ? SECOND"),
        );
        self.store.execute(delete.bind(account).bind(address).bind(window.as_secs())).await?;
        Ok(())
    }
}
