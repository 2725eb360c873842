//! Reads the history of individual rows in the archive: which batches put them there, and which took them out.

use std::collections::HashMap;

use itertools::Itertools;

use super::batch::{parse_tables, sort_form};
use super::{KeyPart, Ledger};
use crate::config::{Config, Mode};
use crate::mysql::{self, Connection, ident, literal};
use crate::row::{KeyBounds, KeySet, PackedKeys, ShortHash};
use crate::store::pool::stored_archive;
use crate::store::sources::Source;
use crate::store::{BatchId, JobId};

/// How many key lists one request reads, which amounts to about 3 MB.
pub const KEY_LISTS_PER_REQUEST: usize = 200;

/// Reads the ledger's entries for one archive, and tells the current source's entries from those of other sources.
#[derive(Debug, Clone)]
pub struct History {
    schema: String,
    /// The archive's schema as `rowferry_binding` stores it, as an SQL literal.
    archive: String,
    /// An SQL condition that is true if `s`, a row of `rowferry_source`, is the current source.
    is_current_source: String,
}

/// A list of keys that a batch recorded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// The list's id in `rowferry_batch_keys`. For any one row, these ids give the order of events.
    pub part: i64,
    pub batch: BatchId,
    pub mode: Mode,
    /// Whether the batch found the rows in the archive instead of writing them.
    pub found: bool,
    /// The address and schema of the batch's source, if that is not the current source.
    pub other_source: Option<String>,
}

/// Narrows a search to the batches that may have moved the families of the given root rows.
pub struct RootKeyRange {
    job_id: JobId,
    roots: KeyBounds,
}

impl RootKeyRange {
    pub fn new(job_id: JobId, roots: impl Iterator<Item = String>) -> Self {
        Self { job_id, roots: roots.map(|key| sort_form(&key)).collect() }
    }
}

/// Rows that were moved to a versions table together.
pub struct Version {
    /// The moved copies are those whose [`Entry::part`] is at most this value.
    pub after_part: i64,
    /// The keys of the rows. The `id` of this list is their `_rowferry_version`.
    pub keys: KeyPart,
}

impl Version {
    pub(super) const COLUMNS: &str = "v.id, v.table_name, FALSE, v.packed, v.after_part";

    pub(super) fn read(row: &mysql::TextRow) -> mysql::Result<Self> {
        Ok(Self { keys: KeyPart::read(row)?, after_part: row.parse(4)? })
    }
}

impl History {
    /// If `source` is `None`, every entry counts as an entry of the current source.
    pub fn new(config: &Config, source: Option<&Source>) -> Self {
        // `copy-only` may read from a replica, which has its own source id.
        let is_current_source = source.map_or("TRUE".to_owned(), |source| {
            format!(
                "(s.source_id IS NULL OR s.source_id = '{}' OR b.mode = 'copy-only' AND s.is_read_only AND s.source_schema = {})",
                source.source_id,
                literal(&source.source_schema)
            )
        });
        Self { schema: ident(&config.tracking.database), archive: literal(stored_archive(config)), is_current_source }
    }

    /// Returns the key lists that may contain one of the keys, oldest first.
    pub async fn entries(
        &self,
        connection: &mut Connection,
        table: &str,
        keys: &KeyBounds,
        near: Option<&RootKeyRange>,
    ) -> mysql::Result<Vec<Entry>> {
        let Self { schema, archive, is_current_source } = self;
        let near = near.map(|near| format!("AND (b.job_id <> {} OR {})", near.job_id, near.roots.overlaps("b")));
        let sql = format!(
            "SELECT k.id, b.id, b.mode, k.found, IF({is_current_source}, NULL, CONCAT(s.address, '/', s.source_schema)) \
             FROM {schema}.rowferry_batch_span n FORCE INDEX (by_key) \
             STRAIGHT_JOIN {schema}.rowferry_batch b ON b.id = n.batch_id \
             STRAIGHT_JOIN {schema}.rowferry_binding p ON p.kind = 'pass' AND p.record_id = b.pass_id \
             STRAIGHT_JOIN {schema}.rowferry_batch_keys k ON k.batch_id = b.id AND k.table_name = n.table_name \
             LEFT JOIN {schema}.rowferry_source s ON s.server_id = p.server_id \
             WHERE n.table_name = {} AND {} AND b.state IN (1, 2) AND p.archive_schema = {archive} {} ORDER BY k.id",
            literal(table),
            keys.overlaps("n"),
            near.unwrap_or_default(),
        );
        let entry = |row: &mysql::TextRow| {
            Ok(Entry {
                part: row.parse(0)?,
                batch: row.parse(1)?,
                mode: row.parse(2)?,
                found: row.flag(3),
                other_source: row.optional(4),
            })
        };
        mysql::query(connection, sql).await?.iter().map(entry).collect()
    }

    /// Calls `each` for every key that one of the entries lists, with the index of the key, the index of the entry, and
    /// the row's short hash.
    pub async fn search(
        &self,
        connection: &mut Connection,
        entries: &[Entry],
        keys: &KeySet,
        mut each: impl FnMut(usize, usize, ShortHash),
    ) -> mysql::Result<()> {
        let ids = entries.iter().map(|entry| entry.part).join(",");
        let columns = KeyPart::COLUMNS;
        let sql =
            format!("SELECT {columns} FROM {}.rowferry_batch_keys k WHERE k.id IN ({ids}) ORDER BY k.id", self.schema);
        mysql::for_each(connection, sql, |row| {
            let part = KeyPart::read(row)?;
            let entry = entries.partition_point(|entry| entry.part < part.id);
            part.for_each(|key, hash| keys.index_of(key).into_iter().for_each(|index| each(index, entry, hash)))
        })
        .await
    }

    /// Calls `each` for every key whose row was moved to the versions table, with the index of the key and
    /// [`Version::after_part`].
    pub async fn search_versions(
        &self,
        connection: &mut Connection,
        table: &str,
        keys: &KeySet,
        span: &KeyBounds,
        mut each: impl FnMut(usize, i64),
    ) -> mysql::Result<()> {
        let (Self { schema, archive, .. }, columns) = (self, Version::COLUMNS);
        let sql = format!(
            "SELECT {columns} FROM {schema}.rowferry_version v WHERE v.table_name = {} AND {} AND v.archive_schema = {archive}",
            literal(table),
            span.overlaps("v")
        );
        mysql::for_each(connection, sql, |row| {
            let Version { after_part, keys: moved } = Version::read(row)?;
            moved.for_each(|key, _| keys.index_of(key).into_iter().for_each(|index| each(index, after_part)))
        })
        .await
    }

    /// Returns the id of the layout that each of the batches used for the table's digest.
    pub async fn layout_ids(
        &self,
        connection: &mut Connection,
        batches: &[BatchId],
        table: &str,
    ) -> mysql::Result<HashMap<BatchId, String>> {
        let mut layouts = HashMap::new();
        for ids in batches.chunks(1000) {
            let sql =
                format!("SELECT id, tables FROM {}.rowferry_batch WHERE id IN ({})", self.schema, ids.iter().join(","));
            mysql::for_each(connection, sql, |row| {
                let (id, tables) = (row.parse(0)?, parse_tables(row, 1)?);
                layouts
                    .extend(tables.into_iter().find(|listed| listed.table == table).map(|listed| (id, listed.layout)));
                Ok(())
            })
            .await?;
        }
        Ok(layouts)
    }

    pub async fn layout(&self, connection: &mut Connection, id: &str) -> mysql::Result<crate::row::Layout> {
        super::layouts::read(connection, &self.schema, id).await
    }

    /// Maps each `_rowferry_version` of the table to its [`Version::after_part`].
    pub async fn version_parts(&self, connection: &mut Connection, table: &str) -> mysql::Result<HashMap<i64, i64>> {
        let (Self { schema, archive, .. }, table) = (self, literal(table));
        let sql = format!(
            "SELECT id, after_part FROM {schema}.rowferry_version WHERE table_name = {table} AND archive_schema = {archive}"
        );
        mysql::query(connection, sql).await?.iter().map(|row| Ok((row.parse(0)?, row.parse(1)?))).collect()
    }

    pub async fn tables_with_versions(&self, connection: &mut Connection) -> mysql::Result<Vec<String>> {
        let Self { schema, archive, .. } = self;
        let sql = format!("SELECT DISTINCT table_name FROM {schema}.rowferry_version WHERE archive_schema = {archive}");
        Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).collect())
    }

    pub async fn has_copy_only(&self, connection: &mut Connection) -> mysql::Result<bool> {
        let Self { schema, archive, .. } = self;
        let sql = format!(
            "SELECT 1 FROM {schema}.rowferry_pass p JOIN {schema}.rowferry_binding b ON b.kind = 'pass' \
             AND b.record_id = p.id WHERE p.mode = 'copy-only' AND b.archive_schema = {archive} LIMIT 1"
        );
        Ok(!mysql::query(connection, sql).await?.is_empty())
    }

    /// Every definition under which a job has copied rows to this archive, as JSON.
    pub async fn definitions(&self, connection: &mut Connection, job_id: JobId) -> mysql::Result<Vec<String>> {
        let Self { schema, archive, .. } = self;
        let sql = format!(
            "SELECT definition FROM {schema}.rowferry_pass WHERE id IN (SELECT * FROM (SELECT MAX(p.id) \
             FROM {schema}.rowferry_pass p JOIN {schema}.rowferry_binding b ON b.kind = 'pass' AND b.record_id = p.id \
             WHERE p.job_id = {job_id} AND p.mode IN ('archive', 'copy-only') AND b.archive_schema = {archive} \
             GROUP BY p.fingerprint) latest)"
        );
        Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).unique().collect())
    }

    /// Records in the open transaction that these rows move to the versions table, and returns their
    /// `_rowferry_version`.
    pub async fn record_version<'k>(
        &self,
        connection: &mut Connection,
        batch: BatchId,
        table: &str,
        keys: impl Iterator<Item = &'k [u8]>,
    ) -> mysql::Result<i64> {
        let (Self { schema, archive, .. }, mut packed) = (self, PackedKeys::default());
        keys.for_each(|key| packed.push(key, ShortHash::default()));
        let last = format!("SELECT IFNULL(MAX(id), 0) FROM {schema}.rowferry_batch_keys");
        let last: i64 = mysql::query_one(connection, last).await?.parse(0)?;
        let sql = format!(
            "INSERT INTO {schema}.rowferry_version (batch_id, archive_schema, table_name, after_part, key_low, key_high, packed) \
             VALUES ({batch}, {archive}, {}, {last}, {}, X'{}'); SELECT LAST_INSERT_ID()",
            literal(table),
            packed.bounds().collect::<KeyBounds>().values(),
            hex::encode(packed.parts().concat()),
        );
        mysql::query_one(connection, sql).await.map_err(mysql::Error::without_statement)?.parse(0)
    }
}

impl Ledger {
    /// Returns the rows that were moved to versions tables after the key list with the id `after` was written.
    pub async fn versions_since(&self, connection: &mut Connection, after: i64) -> mysql::Result<Vec<Version>> {
        let sql = format!(
            "SELECT {} FROM {}.rowferry_version v WHERE v.after_part >= {after}",
            Version::COLUMNS,
            self.schema
        );
        mysql::query(connection, sql).await?.iter().map(Version::read).collect()
    }
}
