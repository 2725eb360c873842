//! Brings the tracking tables up to this release's format.
//!
//! sqlx's migrator takes no lock on MariaDB, needs CREATE with nothing to do, and stays dirty after a lost connection.
//! Here each statement is recorded as it is applied, so an interrupted migration resumes where it stopped.

use itertools::Itertools;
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

/// The errors with which a server refuses DDL that has been applied before: the table, column, index or constraint
/// already exists, or the one to be dropped does not.
const ALREADY_APPLIED: [u16; 6] = [1050, 1051, 1060, 1061, 1091, 1826];

const OWN_TABLES: &str = "CREATE TABLE IF NOT EXISTS rowferry_migration (\
    version INT NOT NULL PRIMARY KEY, applied_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP) ENGINE = InnoDB; \
    CREATE TABLE IF NOT EXISTS rowferry_migration_progress (\
    version INT NOT NULL PRIMARY KEY, statements_done INT NOT NULL, next_was_refused BOOLEAN NOT NULL) ENGINE = InnoDB";

impl Store {
    pub async fn migrate(&self) -> mysql::Result<()> {
        // Not from the pool: closing the connection is what frees the lock, whatever happens.
        let mut connection = self.endpoint.connect_tracking().await?;
        if supported_version(&mut connection).await? < MIGRATIONS.len() {
            mysql::execute(&mut connection, format!("SET @archive = {}", mysql::literal(&self.archive_schema))).await?;
            apply(&mut connection, MIGRATIONS).await?;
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

    /// Whether there are tracking tables to read. It changes nothing, and fails if they are in an older format.
    pub async fn exists(&self) -> mysql::Result<bool> {
        match self.stored_version().await? {
            0 => Ok(false),
            found if found == MIGRATIONS.len() => Ok(true),
            found => Err(mysql::Error::unexpected(format!(
                "the tracking tables in schema {} are in format {found}, and this Rowferry reads format {}. \
                 This command only reads, so it has not changed them.\n\
                 Stop any older Rowferry that uses them, and then run `rowferry migrate` with this config.",
                self.endpoint.database,
                MIGRATIONS.len()
            ))),
        }
    }

    /// Brings the tracking tables up to date if there are any, and says whether there are. It is for commands that write.
    pub async fn migrate_existing(&self) -> mysql::Result<bool> {
        let found = self.stored_version().await?;
        if (1..MIGRATIONS.len()).contains(&found) {
            self.migrate().await?;
        }
        Ok(found > 0)
    }

    /// The format of the tracking tables, or 0 if there are none.
    pub async fn stored_version(&self) -> mysql::Result<usize> {
        let mut connection = match self.endpoint.connect_tracking().await {
            // The schema itself need not exist before the first `prepare`.
            Err(error) if error.class == ErrorClass::Missing => return Ok(0),
            connected => connected?,
        };
        let found = supported_version(&mut connection).await?;
        connection.close().await?;
        Ok(found)
    }
}

async fn version(connection: &mut Connection) -> mysql::Result<usize> {
    match mysql::query_one(connection, "SELECT IFNULL(MAX(version), 0) FROM rowferry_migration").await {
        Err(error) if error.class == ErrorClass::Missing => Ok(0),
        answer => answer?.parse(0),
    }
}

async fn supported_version(connection: &mut Connection) -> mysql::Result<usize> {
    let found = version(connection).await?;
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

/// Applies those of the migrations that the connection's schema lacks. In each, a semicolon at the end of a line ends
/// a statement. After an error, close the connection.
pub async fn apply(connection: &mut Connection, migrations: &[&str]) -> mysql::Result<()> {
    lock(connection).await?;
    mysql::execute(connection, OWN_TABLES).await?;
    for (version, migration) in (1..).zip(migrations).skip(version(connection).await?) {
        let statements = migration.split_terminator(";\n").collect_vec();
        let applied = apply_one(connection, version, &statements).await;
        // Without this, the next attempt would take the refusal of a statement as proof that it had been applied.
        if applied.as_ref().is_err_and(|error| error.number.is_some_and(|number| ALREADY_APPLIED.contains(&number))) {
            let refused =
                format!("UPDATE rowferry_migration_progress SET next_was_refused = TRUE WHERE version = {version}");
            mysql::execute(connection, format!("ROLLBACK; {refused}")).await?;
        }
        applied?;
    }
    Ok(())
}

async fn apply_one(connection: &mut Connection, version: usize, statements: &[&str]) -> mysql::Result<()> {
    let record = |done: usize| format!("REPLACE INTO rowferry_migration_progress VALUES ({version}, {done}, FALSE)");
    // A statement that changes rows commits together with its record. DDL commits by itself, just before its record.
    let step = |number: usize| format!("BEGIN; {};\n{}; COMMIT; ", statements[number], record(number + 1));
    let select =
        format!("SELECT statements_done, next_was_refused FROM rowferry_migration_progress WHERE version = {version}");
    let mut done = 0;
    if let Some(progress) = mysql::query(connection, select).await?.pop() {
        done = progress.parse(0)?;
        // The last attempt may have ended between a DDL statement and its record.
        if !progress.flag(1) && done < statements.len() {
            match mysql::execute(connection, step(done) + "DO 0").await {
                Err(error) if error.number.is_some_and(|number| ALREADY_APPLIED.contains(&number)) => {}
                outcome => drop(outcome?),
            }
            done += 1;
        }
    }
    let steps: String = (done..statements.len()).map(step).collect();
    let sql = format!("{}; {steps}INSERT INTO rowferry_migration (version) VALUES ({version})", record(done));
    mysql::execute(connection, sql).await.map(drop)
}
