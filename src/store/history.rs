//! What the ledger says of single rows in the archive: which batches put them there, and which took them out.

use std::collections::HashMap;

use itertools::Itertools;

use super::binding::stored_archive;
use super::sources::Source;
use super::stored::parse_tables;
use super::trail::sort_form;
use super::{BatchId, KeyPart, Ledger};
use crate::config::{Config, Mode};
use crate::mysql::{self, Connection, ident, literal};
use crate::row::{KeySet, Mark, Marks, Span};

/// How many lists of keys one request reads: about 3 MB.
pub const PARTS_AT_A_TIME: usize = 200;

/// The ledger's entries for one archive, as one source sees them.
#[derive(Debug, Clone)]
pub struct History {
    schema: String,
    /// As a literal, in the form of `rowferry_binding`.
    archive: String,
    /// A condition on `s`, a row of `rowferry_source`.
    is_own: String,
}

/// A list of keys that a batch recorded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its id in `rowferry_batch_keys`, which gives the order of events for any one row.
    pub part: i64,
    pub batch: BatchId,
    pub mode: Mode,
    /// The batch found the rows there, and did not write them.
    pub found: bool,
    /// The address and schema of its source, if that is another one.
    pub other_source: Option<String>,
}

/// Narrows a search to the batches that can have moved the families of some roots.
pub struct Near {
    job_id: i64,
    roots: Span,
}

impl Near {
    pub fn new(job_id: i64, roots: impl Iterator<Item = String>) -> Self {
        Self { job_id, roots: roots.map(|key| sort_form(&key)).collect() }
    }
}

/// Rows that were moved to a versions table together.
pub struct Version {
    /// The copies that were moved are those whose [`Entry::part`] is not above this.
    pub after_part: i64,
    /// Its id is their `_rowferry_version`.
    pub keys: KeyPart,
}

impl Version {
    pub(super) const COLUMNS: &str = "v.id, v.table_name, FALSE, v.packed, v.after_part";

    pub(super) fn read(row: &mysql::TextRow) -> mysql::Result<Self> {
        Ok(Self { keys: KeyPart::read(row)?, after_part: row.parse(4)? })
    }
}

impl History {
    /// Without a source, every entry counts as its own.
    pub fn new(config: &Config, source: Option<&Source>) -> Self {
        // `copy-only` may read from a replica, which is known under an id of its own.
        let is_own = source.map_or("TRUE".to_owned(), |source| {
            format!(
                "(s.source_id IS NULL OR s.source_id = '{}' OR b.mode = 'copy-only' AND s.is_read_only AND s.source_schema = {})",
                source.source_id,
                literal(&source.source_schema)
            )
        });
        Self { schema: ident(&config.job_schema), archive: literal(stored_archive(config)), is_own }
    }

    /// The lists that may have one of the keys, oldest first.
    pub async fn entries(
        &self,
        connection: &mut Connection,
        table: &str,
        keys: &Span,
        near: Option<&Near>,
    ) -> mysql::Result<Vec<Entry>> {
        let Self { schema, archive, is_own } = self;
        let near = near.map(|near| format!("AND (b.job_id <> {} OR {})", near.job_id, near.roots.overlaps("b")));
        let sql = format!(
            "SELECT k.id, b.id, b.mode, k.found, IF({is_own}, NULL, CONCAT(s.address, '/', s.source_schema)) \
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

    /// Passes on each of the keys that one of the entries lists: its place, the entry's place, and its mark.
    pub async fn search(
        &self,
        connection: &mut Connection,
        entries: &[Entry],
        keys: &KeySet,
        mut each: impl FnMut(usize, usize, Mark),
    ) -> mysql::Result<()> {
        let ids = entries.iter().map(|entry| entry.part).join(",");
        let columns = KeyPart::COLUMNS;
        let sql =
            format!("SELECT {columns} FROM {}.rowferry_batch_keys k WHERE k.id IN ({ids}) ORDER BY k.id", self.schema);
        mysql::for_each(connection, sql, |row| {
            let part = KeyPart::read(row)?;
            let entry = entries.partition_point(|entry| entry.part < part.id);
            part.for_each(|key, mark| keys.place(key).into_iter().for_each(|place| each(place, entry, mark)))
        })
        .await
    }

    /// Passes on each of the keys whose row was moved to the versions table: its place, and [`Version::after_part`].
    pub async fn search_versions(
        &self,
        connection: &mut Connection,
        table: &str,
        (keys, span): (&KeySet, &Span),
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
            moved.for_each(|key, _| keys.place(key).into_iter().for_each(|place| each(place, after_part)))
        })
        .await
    }

    /// The id of the layout in which each of the batches digested the table.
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
                layouts.extend(tables.into_iter().find(|own| own.table == table).map(|own| (id, own.layout)));
                Ok(())
            })
            .await?;
        }
        Ok(layouts)
    }

    pub async fn layout(&self, connection: &mut Connection, id: &str) -> mysql::Result<crate::row::Layout> {
        super::layouts::read(connection, &self.schema, id).await
    }

    /// The table that ties `_rowferry_version` to the ledger.
    pub fn version_ledger(&self) -> String {
        format!("{}.rowferry_version", self.schema)
    }

    pub async fn tables_with_versions(&self, connection: &mut Connection) -> mysql::Result<Vec<String>> {
        let sql = format!(
            "SELECT DISTINCT table_name FROM {} WHERE archive_schema = {}",
            self.version_ledger(),
            self.archive
        );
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
    pub async fn definitions(&self, connection: &mut Connection, job_id: i64) -> mysql::Result<Vec<String>> {
        let Self { schema, archive, .. } = self;
        let sql = format!(
            "SELECT definition FROM {schema}.rowferry_pass WHERE id IN (SELECT * FROM (SELECT MAX(p.id) \
             FROM {schema}.rowferry_pass p JOIN {schema}.rowferry_binding b ON b.kind = 'pass' AND b.record_id = p.id \
             WHERE p.job_id = {job_id} AND p.mode IN ('archive', 'copy-only') AND b.archive_schema = {archive} \
             GROUP BY p.fingerprint) latest)"
        );
        Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).unique().collect())
    }

    /// Records, in the open transaction, that these rows move to the versions table. Gives their `_rowferry_version`.
    pub async fn record_version<'k>(
        &self,
        connection: &mut Connection,
        batch: BatchId,
        table: &str,
        keys: impl Iterator<Item = &'k [u8]>,
    ) -> mysql::Result<i64> {
        let (Self { schema, archive, .. }, mut marks) = (self, Marks::default());
        keys.for_each(|key| marks.push(key, Mark::default()));
        let last = format!("SELECT IFNULL(MAX(id), 0) FROM {schema}.rowferry_batch_keys");
        let last: i64 = mysql::query_one(connection, last).await?.parse(0)?;
        let sql = format!(
            "INSERT INTO {schema}.rowferry_version (batch_id, archive_schema, table_name, after_part, key_low, key_high, packed) \
             VALUES ({batch}, {archive}, {}, {last}, {}, X'{}'); SELECT LAST_INSERT_ID()",
            literal(table),
            marks.ends().collect::<Span>().values(),
            hex::encode(marks.parts().concat()),
        );
        mysql::query_one(connection, sql).await.map_err(mysql::Error::without_statement)?.parse(0)
    }
}

impl Ledger {
    /// The rows that were moved to versions tables after the part `after` was written.
    pub async fn versions_since(&self, connection: &mut Connection, after: i64) -> mysql::Result<Vec<Version>> {
        let sql = format!(
            "SELECT {} FROM {}.rowferry_version v WHERE v.after_part >= {after}",
            Version::COLUMNS,
            self.schema
        );
        mysql::query(connection, sql).await?.iter().map(Version::read).collect()
    }
}
