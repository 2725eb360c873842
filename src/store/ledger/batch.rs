//! What the ledger records about a batch.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::config::Mode;
use crate::mysql::{self, Connection, TextRow, ident};
use crate::row::{Digest, Hash, KeySet, Layout, PackedKeys, ShortHash, short_hash, unpack_keys};
use crate::store::{BatchId, PassId, RunId};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    sqlx::Type,
    strum::Display,
    strum::EnumString,
    strum::FromRepr,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[repr(i8)]
pub enum BatchState {
    Discovered = 0,
    /// The batch's rows have been verified and committed to the archive.
    Copied = 1,
    Completed = 2,
    /// The batch ended without moving any rows.
    Dropped = 3,
}

/// The rows of one table in a batch. Tables that have no rows in the batch are left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct BatchTable {
    pub table: String,
    pub rows: u64,
    /// How many of the rows already had an identical copy.
    pub found: u64,
    pub bytes: u64,
    /// The checksum of the rows. It is null for a purge.
    pub digest: Option<String>,
    /// The id of the table's column layout in `rowferry_layout`.
    pub layout: String,
}

/// How long each step of a batch took, in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Timings {
    pub discover: u64,
    pub copy: u64,
    pub verify: u64,
    pub delete: u64,
    /// The time from the first row lock until the commit that released all of them.
    pub locked: u64,
}

/// The rows of one table that a batch wrote to the archive or found there.
#[derive(Debug, Default)]
pub struct Copies {
    pub written: PackedKeys,
    /// The rows that were already in the archive. The batch must never treat them as rows that it wrote.
    pub found: PackedKeys,
    digest: Digest,
    bytes: u64,
}

impl Copies {
    pub fn add(&mut self, key: &[u8], hash: &Hash, bytes: usize, found: bool) {
        if found { &mut self.found } else { &mut self.written }.push(key, short_hash(hash));
        self.digest.add(hash);
        self.bytes += bytes as u64;
    }

    pub fn rows(&self) -> u64 {
        self.written.count() + self.found.count()
    }
}

/// The contents of a batch, which are recorded when it is marked as copied.
#[derive(Debug, Default)]
pub struct Manifest {
    pub roots: Vec<String>,
    /// The tables in copy order, so the root table is first.
    pub tables: Vec<BatchTable>,
    /// One entry for each of `tables`. It is empty for a purge.
    pub copies: Vec<Copies>,
}

impl Manifest {
    pub fn add(&mut self, layout: &Layout, layout_id: &str, copies: Copies) {
        if copies.rows() > 0 {
            self.tables.push(BatchTable {
                table: layout.table.clone(),
                rows: copies.rows(),
                found: copies.found.count(),
                bytes: copies.bytes,
                digest: Some(copies.digest.to_string()),
                layout: layout_id.to_owned(),
            });
            self.copies.push(copies);
        }
    }

    pub(super) fn digest(&self) -> Option<String> {
        let digests: Option<String> = self.tables.iter().map(|table| table.digest.as_deref()).collect();
        digests.map(|digests| hex::encode(Sha256::digest(digests)))
    }
}

/// A batch as the ledger records it. It says where to look for a row, but never proves that the row is there.
#[derive(Debug, Clone)]
pub struct BatchRecord {
    pub id: BatchId,
    pub pass_id: PassId,
    pub run_id: RunId,
    pub mode: Mode,
    pub state: BatchState,
    pub tables: Vec<BatchTable>,
    pub roots: Vec<String>,
}

impl BatchRecord {
    pub(super) const COLUMNS: &str = "id, pass_id, run_id, mode, state, IFNULL(tables, '[]'), roots";

    pub(super) fn read(row: &TextRow) -> mysql::Result<Self> {
        let damaged = || mysql::Error::unexpected(format!("batch {} is damaged in rowferry_batch", row.text(0)));
        Ok(Self {
            id: row.parse(0)?,
            pass_id: row.parse(1)?,
            run_id: row.parse(2)?,
            mode: row.text(3).parse().map_err(|_| damaged())?,
            state: BatchState::from_repr(row.parse(4)?).ok_or_else(damaged)?,
            tables: serde_json::from_str(&row.text(5)).map_err(|_| damaged())?,
            roots: serde_json::from_str(&row.text(6)).map_err(|_| damaged())?,
        })
    }
}

/// A row of `rowferry_batch_keys`: some of a batch's keys for one table, each with a short hash of its row.
pub struct KeyPart {
    pub id: i64,
    pub table: String,
    pub found: bool,
    pub packed: Vec<u8>,
}

impl KeyPart {
    pub(super) const COLUMNS: &str = "k.id, k.table_name, k.found, k.packed";

    pub(super) fn read(row: &TextRow) -> mysql::Result<Self> {
        Ok(Self {
            id: row.parse(0)?,
            table: row.text(1),
            found: row.flag(2),
            packed: row.bytes(3).unwrap_or_default().into(),
        })
    }

    pub fn keys(&self) -> mysql::Result<KeySet> {
        let mut keys = KeySet::default();
        self.for_each(|key, _| keys.extend([key])).map(|()| keys)
    }

    pub fn for_each(&self, each: impl FnMut(&[u8], ShortHash)) -> mysql::Result<()> {
        unpack_keys(&self.packed, each)
            .ok_or_else(|| mysql::Error::unexpected(format!("row {} of rowferry_batch_keys is damaged", self.id)))
    }
}

/// Parses a batch's `tables` column from a result row whose first column is the batch's id.
pub(in crate::store) fn parse_tables(row: &TextRow, column: usize) -> mysql::Result<Vec<BatchTable>> {
    serde_json::from_str(&row.optional(column).unwrap_or_else(|| "[]".to_owned()))
        .map_err(|_| mysql::Error::unexpected(format!("batch {} is damaged in rowferry_batch", row.text(0))))
}

pub(super) async fn keys(connection: &mut Connection, schema: &str, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
    let columns = KeyPart::COLUMNS;
    let sql = format!("SELECT {columns} FROM {schema}.rowferry_batch_keys k WHERE k.batch_id = {batch} ORDER BY k.id");
    mysql::query(connection, sql).await?.iter().map(KeyPart::read).collect()
}

/// Returns the latest batch that the run archived among those with an id below `before`.
pub async fn archived_by(
    connection: &mut Connection,
    schema: &str,
    run: RunId,
    before: BatchId,
) -> mysql::Result<Option<BatchRecord>> {
    let schema = ident(schema);
    let sql = format!(
        "SELECT {} FROM {schema}.rowferry_batch FORCE INDEX (by_run) \
         WHERE run_id = {run} AND id < {before} AND state IN (1, 2) AND mode = 'archive' ORDER BY id DESC LIMIT 1",
        BatchRecord::COLUMNS
    );
    mysql::query(connection, sql).await?.first().map(BatchRecord::read).transpose()
}

/// Converts a key to the form in which key ranges are stored. Any consistent form would be correct. In this one,
/// numbers and most text sort in the order of the scan, so that each batch spans a narrow range.
pub(super) fn sort_form(key: &str) -> Vec<u8> {
    let digits = key.bytes().take_while(u8::is_ascii_digit).count();
    let is_number = digits > 0 && key[digits..].chars().next().is_none_or(|next| next == ',');
    let padding = if is_number { 20usize.saturating_sub(digits) } else { 0 };
    std::iter::repeat_n(b'0', padding).chain(key.bytes().map(|byte| byte.to_ascii_lowercase())).take(40).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value_and_hex_by_its_digits() {
        assert!(sort_form("9") < sort_form("10"));
        assert!(sort_form("9,z") < sort_form("10,a"));
        assert!(sort_form("10ab") < sort_form("9Abc"));
    }
}
