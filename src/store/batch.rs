//! What the ledger keeps of a batch.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::RunId;
use crate::config::Mode;
use crate::mysql::{self, TextRow};
use crate::row::{Digest, Hash, KeySet, Layout, Mark, Marks, mark_of, unpack};

pub type BatchId = i64;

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
    /// Its rows are committed to the archive, and verified.
    Copied = 1,
    Completed = 2,
    /// None of its roots went with it.
    Dropped = 3,
}

/// One table's part in a batch. Tables with no rows in it are left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct BatchTable {
    pub table: String,
    pub rows: u64,
    /// Those of the rows that already had an identical copy.
    pub found: u64,
    pub bytes: u64,
    /// `None` for a purge.
    pub digest: Option<String>,
    /// Its id in `rowferry_layout`.
    pub layout: String,
}

/// Milliseconds per step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Timings {
    pub discover: u64,
    pub copy: u64,
    pub verify: u64,
    pub delete: u64,
    /// From the first row lock to the commit that freed them all.
    pub locked: u64,
}

/// The rows of one table that a batch has a copy of.
#[derive(Debug, Default)]
pub struct Copies {
    pub written: Marks,
    /// Rows that were in the archive already. The batch can never claim these as its own.
    pub found: Marks,
    digest: Digest,
    bytes: u64,
}

impl Copies {
    pub fn add(&mut self, key: &[u8], hash: &Hash, bytes: usize, found: bool) {
        if found { &mut self.found } else { &mut self.written }.push(key, mark_of(hash));
        self.digest.add(hash);
        self.bytes += bytes as u64;
    }

    pub fn rows(&self) -> u64 {
        self.written.count() + self.found.count()
    }
}

/// What a batch holds, as it is written with the copied mark.
#[derive(Debug, Default)]
pub struct Manifest {
    pub roots: Vec<String>,
    /// In copy order, so the root table is first.
    pub tables: Vec<BatchTable>,
    /// One for each of the tables; none for a purge.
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

/// A batch as the ledger has it. It says where to look, and is never proof of where a row is.
#[derive(Debug, Clone)]
pub struct Recorded {
    pub id: BatchId,
    pub pass_id: i64,
    pub run_id: RunId,
    pub mode: Mode,
    pub state: BatchState,
    pub tables: Vec<BatchTable>,
    pub roots: Vec<String>,
}

impl Recorded {
    pub(super) const COLUMNS: &str = "id, pass_id, run_id, mode, state, IFNULL(tables, '[]'), roots";

    pub(super) fn read(row: &TextRow) -> mysql::Result<Self> {
        let damaged = || mysql::Error::unexpected(format!("the ledger's entry for batch {} is damaged", row.text(0)));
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

/// A row of `rowferry_batch_keys`.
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

    pub fn for_each(&self, each: impl FnMut(&[u8], Mark)) -> mysql::Result<()> {
        unpack(&self.packed, each)
            .ok_or_else(|| mysql::Error::unexpected(format!("row {} of rowferry_batch_keys is damaged", self.id)))
    }
}
