//! Reads rows of the archive by key.

use std::rc::Rc;

use crate::archive::Archive;
use crate::archive::location::VerifiedTable;
use crate::error::BatchError;
use crate::mysql::{ErrorClass, ident};
use crate::row::{Hash, KeySet, Layout, Lock, Lookup, Projection, Ranges, TableAccess, hash};
use crate::schema::{Kind, Table, versions_table};
use crate::session::Session;
use crate::tables::{JobTable, describe};

/// Where some rows of one batch are stored.
#[derive(Clone, Copy)]
pub struct StoredRows<'a> {
    pub table: &'a str,
    /// The id of the layout in which the batch hashed them.
    pub layout_id: &'a str,
    /// Their `_rowferry_version`, if they have been moved to the versions table.
    pub version: Option<i64>,
}

pub struct VerifiedRows {
    pub layout: Rc<Layout>,
    /// For each key, the hash of its row, if there is one.
    pub hashes: Vec<Option<Hash>>,
}

pub fn count_statement(access: &TableAccess, keys: &str) -> String {
    format!("SELECT COUNT(*) FROM {} WHERE {keys}", access.table_with_key_index())
}

pub async fn has_rows(session: &mut Session, table: &str) -> Result<bool, BatchError> {
    Ok(!session.query(format!("SELECT 1 FROM {} LIMIT 1", ident(table))).await?.is_empty())
}

/// Begins a transaction and returns the keys that have no row. If none is missing, this takes one round trip.
pub async fn begin_and_find_missing(
    session: &mut Session,
    table: &JobTable,
    keys: &KeySet,
) -> Result<KeySet, BatchError> {
    let (access, mut found) = (&table.target().server_table.access, 0);
    let conditions = access.key_matcher(Ranges::Never).conditions(keys.iter());
    let statements =
        ["BEGIN".to_owned()].into_iter().chain(conditions.iter().map(|keys| count_statement(access, &keys.sql)));
    session.for_each(statements, |answer| answer.parse(0).map(|count: usize| found += count)).await?;
    if found == keys.len() {
        return Ok(KeySet::default());
    }
    let present: KeySet = session.present(access.by_key(Projection::Links, Lock::None), keys).await?.iter().collect();
    Ok(keys.iter().filter(|key| !present.contains(key)).collect())
}

pub async fn key_range(
    session: &mut Session,
    job_table: &JobTable,
    qualifier: &str,
) -> Result<Option<String>, BatchError> {
    let leading = &job_table.layout.fields[job_table.target().server_table.access.key_order[0]];
    let sql = format!("SELECT MIN({0}), MAX({0}) FROM {1}", leading.column(""), ident(job_table.name()));
    let bounds = session.query(sql).await?.remove(0);
    Ok(bounds.bytes(0).map(|_| match (leading.kind, bounds.parse::<i128>(0), bounds.parse::<i128>(1)) {
        (Kind::Integer, Ok(low), Ok(high)) => format!("{} BETWEEN {low} AND {high}", leading.column(qualifier)),
        _ => "TRUE".to_owned(),
    }))
}

pub async fn as_verified(
    archive: &Archive,
    session: &mut Session,
    rows: StoredRows<'_>,
    keys: &KeySet,
) -> Result<Result<VerifiedRows, String>, BatchError> {
    let name = rows.version.map_or_else(|| rows.table.to_owned(), |_| versions_table(rows.table));
    let cache_key = (rows.layout_id.to_owned(), name.clone());
    if !archive.verified_tables.borrow().contains_key(&cache_key) {
        let table = describe_as_verified(archive, session, rows, &name).await?;
        archive.verified_tables.borrow_mut().insert(cache_key.clone(), table);
    }
    let VerifiedTable { table, layout, access } = match archive.verified_tables.borrow()[&cache_key].clone() {
        Ok(table) => table,
        Err(reason) => return Ok(Err(reason)),
    };
    let access = access.unwrap_or_else(|| {
        let version = format!("SELECT * FROM {} WHERE _rowferry_version = {}", ident(&name), rows.version.unwrap_or(0));
        Rc::new(TableAccess::for_query(layout.clone(), &table, session.server, version))
    });
    let mut hashes = vec![None; keys.len()];
    let record_hash = |index: usize, row: &[u8]| {
        hashes[index].get_or_insert_with(|| hash(row));
        Ok(())
    };
    session
        .each_row(Lookup { ranges: Ranges::Loose, ..access.by_key(Projection::Rows, Lock::None) }, keys, record_hash)
        .await?;
    Ok(Ok(VerifiedRows { layout, hashes }))
}

async fn describe_as_verified(
    archive: &Archive,
    session: &mut Session,
    rows: StoredRows<'_>,
    name: &str,
) -> Result<Result<VerifiedTable, String>, BatchError> {
    let layout = archive
        .with_history(session, async |history, connection| history.layout(connection, rows.layout_id).await)
        .await?;
    let table = match describe(session, &[name]).await {
        Err(error) if error.is(ErrorClass::Missing) => {
            return Ok(Err(format!("table {name} is missing from schema {}", session.database)));
        }
        described => Rc::new(described?.remove(0).table),
    };
    Ok(verified_layout(layout, &table).and_then(|layout| {
        let access =
            rows.version.is_none().then(|| TableAccess::new(layout.clone(), &table, session.server).map(Rc::new));
        Ok(VerifiedTable { access: access.transpose().map_err(|error| error.to_string())?, table, layout })
    }))
}

/// Adapts the layout that a batch hashed to the current definition of `table`, or says why that is not possible.
fn verified_layout(mut hashed: Layout, table: &Table) -> Result<Rc<Layout>, String> {
    for field in &mut hashed.fields {
        let column = table
            .column(&field.name)
            .ok_or_else(|| format!("column {} is missing from table {}", field.name, table.name))?;
        // A column that was converted to another character set is read back in the one that was hashed.
        if field.kind == Kind::Text {
            field.converted = column.charset != field.charset;
        }
        let labels = column.labels();
        if labels.iter().zip(&field.labels).any(|(current, hashed_label)| current != hashed_label) {
            // A label that was added later gets a number that no hashed row had.
            let position_of = |label: &&str| {
                field.labels.iter().position(|hashed_label| hashed_label == label).unwrap_or(field.labels.len())
            };
            field.label_positions = labels.iter().map(position_of).collect();
        }
    }
    Ok(Rc::new(hashed))
}
