//! Moves an older copy to `TABLE__versions` to make room for a newer row, in the transaction that writes the newer row.
//! The versions table is created when it is first needed.

use std::collections::HashMap;

use itertools::Itertools;

use super::remove;
use crate::archive::Archive;
use crate::error::{BatchError, unless_absent};
use crate::mysql::{ErrorClass, TextRow, ident, idents, literal, qualified};
use crate::row::{Ranges, Tuples, Zone};
use crate::schema::{self, Column, Fit, Grants, Table, VERSIONS_PRIVILEGES, versions_table, widened};
use crate::session::{Role, Session};
use crate::store::ledger::History;
use crate::store::{BatchId, Note};
use crate::tables::{JobTable, ResolvedJob, ServerTable, Step};

/// The most rows that one row of `rowferry_version` records.
const ROWS_PER_VERSION: usize = 500;
const METADATA_COLUMNS: &str = "_rowferry_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, \
    _rowferry_version BIGINT NOT NULL, _rowferry_reason VARCHAR(16) NOT NULL, _rowferry_moved_at DATETIME(3) NOT NULL";

/// Why a row is in a versions table. It is stored in the column `_rowferry_reason`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum VersionReason {
    /// The source has changed the row since it was copied.
    Changed,
    /// The source has deleted the row since it was copied, or the row has moved to another parent.
    Gone,
    /// A different row with the same key was archived, and the job has `on_conflict: keep_both`.
    Conflict,
    /// A restore removed the row, but could not restore all its values, or another source had also archived it.
    Restored,
}

/// Moves locked copies from their table to its versions table, within the session's open transaction.
pub async fn move_out(
    archive: &Archive,
    session: &mut Session,
    batch: BatchId,
    job_table: &JobTable,
    keys: &Tuples,
    reason: VersionReason,
) -> Result<Note, BatchError> {
    keep(archive, session, batch, &job_table.target().server_table, keys, reason).await?;
    remove::copies(archive, session, None, &[(job_table, keys.clone())]).await?;
    let (table, versions) = (job_table.name(), versions_table(job_table.name()));
    let text = match reason {
        VersionReason::Conflict => format!(
            "Archived rows of {table} were moved to {versions}, to make room for different rows with the same keys"
        ),
        _ => format!(
            "Outdated copies in {table} were moved to {versions}, because the source has since changed or deleted \
             those rows"
        ),
    };
    Ok(Note { text, rows: keys.len() as u64, is_shortfall: false })
}

/// Copies locked rows of the archive to their versions table, with all their columns. The caller deletes the rows and
/// commits.
pub async fn keep(
    archive: &Archive,
    session: &mut Session,
    batch: BatchId,
    server_table: &ServerTable,
    keys: &Tuples,
    reason: VersionReason,
) -> Result<(), BatchError> {
    let (table, versions) = (&server_table.table, versions_table(&server_table.table.name));
    let kept = async {
        if !server_table.has_versions_table.get() {
            // This needs a separate connection, because DDL would commit the batch's transaction.
            let mut ddl = Session::open(&archive.side, Role::Writer, None).await?;
            create_or_widen(&mut ddl, &archive.side.endpoint.database, table, &versions).await?;
            ddl.close().await;
            server_table.has_versions_table.set(true);
        }
        let columns = idents(table.columns.iter().map(|column| &column.name));
        for start in (0..keys.len()).step_by(ROWS_PER_VERSION) {
            let chunk = keys.range(start..keys.len().min(start + ROWS_PER_VERSION));
            let record = async |history: &History, connection: &mut _| {
                history.record_version(connection, batch, &table.name, chunk.clone()).await
            };
            let id = archive.with_history(session, record).await?;
            for condition in server_table.access.key_matcher(Ranges::Never).conditions(chunk) {
                let sql = format!(
                    "INSERT INTO {} (_rowferry_version, _rowferry_reason, _rowferry_moved_at, {columns}) \
                     SELECT {id}, '{reason}', NOW(3), {columns} FROM {} WHERE {}",
                    ident(&versions),
                    server_table.access.table_with_key_index(),
                    condition.sql
                );
                if session.execute(sql).await? != [condition.keys as u64] {
                    return Err(BatchError::Fatal(format!(
                        "some older rows of {} could not be copied to {versions}",
                        table.name
                    )));
                }
            }
        }
        Ok(())
    };
    match kept.await {
        Err(error) if error.is(ErrorClass::Denied) => {
            let account = session.call(async |connection| Grants::read(connection).await).await?.account;
            Err(BatchError::Fatal(format!(
                "older rows of {} must be kept in {versions}, but the account lacks the privileges for that: {error}\n\
                 Grant this on the destination:\n\
                 GRANT {VERSIONS_PRIVILEGES} ON {} TO {account};",
                table.name,
                qualified(&archive.side.endpoint.database, &versions),
            )))
        }
        kept => kept.map_err(|error| error.at(&versions)),
    }
}

/// Returns the `_rowferry_version` of each child that a conflict has moved, by the key of its parent. The job must have
/// been resolved with the archive as the side that rows are read from.
pub async fn displaced_children(
    session: &mut Session,
    resolved: &ResolvedJob,
    step: &Step,
) -> Result<HashMap<Vec<u8>, Vec<i64>>, BatchError> {
    let (parent, child) = (&resolved.tables[&step.edge.parent], &resolved.tables[&step.edge.child]);
    let sql = format!(
        "SELECT c._rowferry_version, {} FROM {} c STRAIGHT_JOIN {} p ON {} WHERE c._rowferry_reason = '{}'",
        parent.from.access.select_key("p.", Zone::Utc),
        ident(&versions_table(child.name())),
        ident(parent.name()),
        step.link_condition("p.", "c."),
        VersionReason::Conflict
    );
    let (mut versions, mut key) = (HashMap::<_, Vec<_>>::new(), Tuples::default());
    let each = |answer: &TextRow| {
        key.clear();
        parent.from.access.push_key(answer, 1, &mut key)?;
        versions.entry(key.get(0).to_vec()).or_default().push(answer.parse(0)?);
        Ok(())
    };
    unless_absent(session.for_each(std::iter::once(sql), each).await)?;
    Ok(versions)
}

/// Creates the versions table, or adds and widens its columns until it can store every value of the archive's table.
async fn create_or_widen(session: &mut Session, schema: &str, table: &Table, versions: &str) -> Result<(), BatchError> {
    let name = literal(&format!("{schema}.{versions}"));
    session.execute(format!("DO GET_LOCK(CONCAT('rowferry:versions:', LEFT(SHA2({name}, 256), 40)), 3)")).await?;
    let nullable_definition = |column: &Column| column.allowing_null(true).definition();
    let found = session.call(async |connection| schema::tables(connection, schema, &[versions]).await).await?;
    let Some(existing) = found.get(versions) else {
        let columns = table.columns.iter().map(nullable_definition).join(", ");
        let create = format!(
            "CREATE TABLE {} ({METADATA_COLUMNS}, {columns}, KEY (_rowferry_version)) ENGINE = InnoDB",
            ident(versions)
        );
        return session.execute(create).await.map(drop);
    };
    let mut changes = Vec::new();
    for column in &table.columns {
        match existing.column(&column.name) {
            None => changes.push(format!("ADD {}", nullable_definition(column))),
            Some(present) if present.fit_for(column) == Fit::Exact => {}
            Some(present) => {
                let wider = widened(present, column).ok_or_else(|| {
                    BatchError::Fatal(format!(
                        "column {versions}.{0} is {1} and column {3}.{0} is {2}, and no type can store the values of \
                         both. Rename the column in {versions}, and the next run adds a new one",
                        column.name,
                        present.describe_type(),
                        column.describe_type(),
                        table.name
                    ))
                })?;
                changes.push(format!("MODIFY {}", nullable_definition(&wider)));
            }
        }
    }
    if !changes.is_empty() {
        session.execute(format!("ALTER TABLE {} {}", ident(versions), changes.join(", "))).await?;
    }
    Ok(())
}
