//! Where a copy must give way, it moves to `TABLE__versions`, in the same transaction. That table is made on demand.

use itertools::Itertools;

use super::Setback;
use super::delete::Deletion;
use super::member::{Member, Placed};
use super::route::Route;
use super::session::{Role, Session};
use crate::mysql::{ErrorClass, ident, idents, literal, qualified};
use crate::row::{Ranges, Tuples};
use crate::schema::{self, Column, Fit, Grants, Table, VERSIONS_PRIVILEGES, versions_table, widened};
use crate::store::{BatchId, Note};

/// How many rows share a row of `rowferry_version`.
const ROWS_AT_A_TIME: usize = 500;
const OWN_COLUMNS: &str = "_rowferry_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, \
    _rowferry_version BIGINT NOT NULL, _rowferry_reason VARCHAR(16) NOT NULL, _rowferry_moved_at DATETIME(3) NOT NULL";

/// `_rowferry_reason`
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// The source has changed the row since it was copied.
    Changed,
    /// The source has deleted the row since, or it belongs to another parent now.
    Gone,
    /// `on_conflict: keep_both`
    Conflict,
    /// A restore could not put back all that the archive had.
    Restored,
}

/// Moves locked copies out of their table, in the transaction of the side that rows are copied to.
pub async fn move_out(
    archive: &mut Session,
    (route, batch): (&Route, BatchId),
    member: &Member,
    keys: &Tuples,
    reason: Reason,
) -> Result<Note, Setback> {
    let placed = &member.target().placed;
    keep(archive, (route, batch), placed, keys, reason).await?;
    // A copy's children must neither hinder this nor go by cascade.
    archive.execute("SET foreign_key_checks = 0").await?;
    let mut deletion = Deletion::default();
    deletion.add(archive, &placed.access, keys.iter(), None).await?;
    deletion.send(archive).await?;
    archive.execute(route.constraint_setting()).await?;
    let (table, versions) = (member.name(), versions_table(member.name()));
    let text = match reason {
        Reason::Conflict => format!(
            "Archived rows of {table} have moved to {versions}, to make room for different rows with the same keys"
        ),
        _ => format!("Copies of rows of {table} that the source has since changed or deleted have moved to {versions}"),
    };
    Ok(Note { text, rows: keys.len() as u64, is_shortfall: false })
}

/// Adds locked rows of the archive to their versions table, with all their columns. The caller deletes and commits.
pub async fn keep(
    archive: &mut Session,
    (route, batch): (&Route, BatchId),
    placed: &Placed,
    keys: &Tuples,
    reason: Reason,
) -> Result<(), Setback> {
    let (table, versions) = (&placed.table, versions_table(&placed.table.name));
    let kept = async {
        if !placed.has_versions_table.get() {
            // On a connection of its own, since DDL would commit the batch.
            let mut session = Session::open(&route.archive, Role::Writer, None).await?;
            make_room(&mut session, &route.archive.endpoint.database, table, &versions).await?;
            session.close().await;
            placed.has_versions_table.set(true);
        }
        let columns = idents(table.columns.iter().map(|column| &column.name));
        for start in (0..keys.len()).step_by(ROWS_AT_A_TIME) {
            let some = keys.range(start..keys.len().min(start + ROWS_AT_A_TIME));
            let record = async |connection: &mut _| {
                route.history.record_version(connection, batch, &table.name, some.clone()).await
            };
            let id = archive.call(record).await?;
            for condition in placed.access.key_matcher(Ranges::Never).conditions(some) {
                let sql = format!(
                    "INSERT INTO {} (_rowferry_version, _rowferry_reason, _rowferry_moved_at, {columns}) \
                     SELECT {id}, '{reason}', NOW(3), {columns} FROM {} WHERE {}",
                    ident(&versions),
                    placed.access.through_key(),
                    condition.sql
                );
                if archive.execute(sql).await? != [condition.keys as u64] {
                    return Err(Setback::Fatal(format!("not every row of {} arrived in {versions}", table.name)));
                }
            }
        }
        Ok(())
    };
    match kept.await {
        Err(setback) if setback.is(ErrorClass::Denied) => {
            let account = archive.call(async |connection| Grants::read(connection).await).await?.account;
            Err(Setback::Fatal(format!(
                "older rows of {} are to be kept in {versions}, and the account may not do that: {setback}\n\
                 Grant this on the destination:\nGRANT {VERSIONS_PRIVILEGES} ON {} TO {account};",
                table.name,
                qualified(&route.archive.endpoint.database, &versions),
            )))
        }
        kept => kept.map_err(|setback| setback.at(&versions)),
    }
}

/// Makes the versions table, or adds and widens its columns until it holds every value of the archive's table.
async fn make_room(session: &mut Session, schema: &str, table: &Table, versions: &str) -> Result<(), Setback> {
    let name = literal(&format!("{schema}.{versions}"));
    session.execute(format!("DO GET_LOCK(CONCAT('rowferry:versions:', LEFT(SHA2({name}, 256), 40)), 3)")).await?;
    let plain = |column: &Column| column.allowing_null(true).definition();
    let found = session.call(async |connection| schema::tables(connection, schema, &[versions]).await).await?;
    let Some(existing) = found.get(versions) else {
        let columns = table.columns.iter().map(plain).join(", ");
        let create = format!(
            "CREATE TABLE {} ({OWN_COLUMNS}, {columns}, KEY (_rowferry_version)) ENGINE = InnoDB",
            ident(versions)
        );
        return session.execute(create).await.map(drop);
    };
    let mut changes = Vec::new();
    for column in &table.columns {
        match existing.column(&column.name) {
            None => changes.push(format!("ADD {}", plain(column))),
            Some(present) if present.fit_for(column) == Fit::Exact => {}
            Some(present) => {
                let both = widened(present, column).ok_or_else(|| {
                    Setback::Fatal(format!(
                        "{versions}.{0} is {1}, and no type holds both that and the {2} of {3}.{0}. \
                         Give the column in {versions} another name, and the next run adds a new one",
                        column.name,
                        present.describe_type(),
                        column.describe_type(),
                        table.name
                    ))
                })?;
                changes.push(format!("MODIFY {}", plain(&both)));
            }
        }
    }
    if !changes.is_empty() {
        session.execute(format!("ALTER TABLE {} {}", ident(versions), changes.join(", "))).await?;
    }
    Ok(())
}
