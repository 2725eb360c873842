//! Brings the tracking tables up to this release's format.
//!
//! sqlx's migrator takes no lock on MariaDB, needs CREATE with nothing to do, and stays dirty after a lost connection.
//! Here each migration is safe to run again, and is recorded only once all of it has run.

use sqlx::Connection as _;

use super::Store;
use crate::mysql::{self, Connection, ErrorClass};

/// A migration's version is its place in this list, counted from 1.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_ledger.sql"),
    include_str!("../../migrations/0002_dashboard.sql"),
    include_str!("../../migrations/0003_unattended.sql"),
    include_str!("../../migrations/0004_review.sql"),
    include_str!("../../migrations/0005_sources.sql"),
];

const LOCK_SECONDS: u32 = 60;

impl Store {
    pub async fn migrate(&self) -> mysql::Result<()> {
        // Not from the pool: closing the connection is what frees the lock, whatever happens.
        let mut connection = self.endpoint.connect_tracking().await?;
        if version(&mut connection).await? < MIGRATIONS.len() {
            apply(&mut connection, &self.archive_schema).await?;
        }
        Ok(connection.close().await?)
    }

    /// Like [`Self::migrate`], for a first start: the schema may not exist until `prepare` has a job to work on.
    pub async fn install(&self) -> mysql::Result<()> {
        match self.migrate().await {
            Err(error) if error.class == ErrorClass::Missing => {
                let mut connection = self.endpoint.with_database("").connect_tracking().await?;
                mysql::execute(
                    &mut connection,
                    format!(
                        "CREATE DATABASE IF NOT EXISTS {} CHARACTER SET utf8mb4",
                        mysql::ident(&self.endpoint.database)
                    ),
                )
                .await?;
                connection.close().await?;
                self.migrate().await
            }
            migrated => migrated,
        }
    }

    /// Whether there are tracking tables to read, after bringing older ones up to date. It creates none.
    pub async fn open_existing(&self) -> mysql::Result<bool> {
        let mut connection = match self.endpoint.connect_tracking().await {
            // The schema itself need not exist before the first `prepare`.
            Err(error) if error.class == ErrorClass::Missing => return Ok(false),
            connected => connected?,
        };
        let found = version(&mut connection).await?;
        if (1..MIGRATIONS.len()).contains(&found) {
            apply(&mut connection, &self.archive_schema).await?;
        }
        connection.close().await?;
        Ok(found > 0)
    }
}

async fn version(connection: &mut Connection) -> mysql::Result<usize> {
    let found = match mysql::query_one(connection, "SELECT IFNULL(MAX(version), 0) FROM rowferry_migration").await {
        Err(error) if error.class == ErrorClass::Missing => 0,
        answer => answer?.parse(0)?,
    };
    if found > MIGRATIONS.len() {
        return Err(mysql::Error::unexpected(format!(
            "the tracking tables have format {found}, and this Rowferry reads up to {}: upgrade Rowferry",
            MIGRATIONS.len()
        )));
    }
    Ok(found)
}

/// Takes the lock under which the tracking tables change their form. It lasts as long as the connection.
pub(super) async fn lock(connection: &mut Connection) -> mysql::Result<()> {
    let lock = format!("SELECT GET_LOCK(CONCAT('rowferry:migrate:', LEFT(SHA2(DATABASE(), 256), 40)), {LOCK_SECONDS})");
    if !mysql::query_one(connection, lock).await?.flag(0) {
        return Err(mysql::Error::unexpected(format!(
            "another Rowferry has been migrating the tracking tables for {LOCK_SECONDS} s: let it finish, or end it"
        )));
    }
    // The server frees the lock of a process that hangs here.
    mysql::execute(connection, "SET wait_timeout = 30").await.map(drop)
}

async fn apply(connection: &mut Connection, archive_schema: &str) -> mysql::Result<()> {
    lock(connection).await?;
    let prepare = "CREATE TABLE IF NOT EXISTS rowferry_migration (\
        version INT NOT NULL PRIMARY KEY, applied_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP) ENGINE = InnoDB";
    mysql::execute(connection, format!("SET @archive = {}; {prepare}", mysql::literal(archive_schema))).await?;
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version(connection).await?) {
        mysql::execute(
            connection,
            format!("{migration}INSERT INTO rowferry_migration (version) VALUES ({})", done + 1),
        )
        .await?;
    }
    Ok(())
}
