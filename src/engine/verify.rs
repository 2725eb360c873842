//! Reads copies back, compares them with what was read from the source, and commits them with their mark.

use std::cell::Cell;

use super::Setback;
use super::copy::Copier;
use super::member::{Member, confirm_unchanged};
use super::route::Links;
use super::session::Session;
use super::shape::Shape;
use super::walk::Harvest;
use crate::config::{Method, Verification};
use crate::row::{Hash, KeySet, Lock, Lookup, Projection, Ranges, Tuples, hash};
use crate::store::{BatchId, BatchState, BatchTable, Ledger, Manifest, Rewrite};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Sha256,
    Count,
    Skip,
}

impl Check {
    pub fn new(verification: Verification, skip: bool) -> Self {
        match verification.method {
            _ if skip || verification.skip => Self::Skip,
            Method::Sha256 => Self::Sha256,
            Method::Count => Self::Count,
        }
    }
}

/// Proof that the other side has committed a checked copy of each row of a harvest. Only [`commit`] makes one.
pub struct Verified {
    tables: Vec<BatchTable>,
}

impl Verified {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    pub fn into_tables(self) -> Vec<BatchTable> {
        self.tables
    }
}

/// Checks rows that were just written.
pub async fn copies(
    to: &mut Session,
    member: &Member,
    check: Check,
    rows: &[&[u8]],
    hashes: &[Hash],
) -> Result<(), Setback> {
    let inserter = &member.target().inserter;
    let typed_json = rows.iter().any(|row| inserter.has_typed_json(row));
    // Where the server was not strict, or a document was put together again, only a comparison protects the values.
    // So too where a trigger had its way with the rows.
    let delicate = typed_json || member.target().has_triggers || rows.iter().any(|row| inserter.needs_lax_mode(row));
    match check {
        _ if rows.is_empty() => Ok(()),
        Check::Skip => Ok(()),
        Check::Count if !delicate => count(to, member, rows).await,
        // A document that was written as text has just the types that its text shows.
        _ => compare(to, member, rows, hashes, if typed_json { Projection::Rows } else { Projection::Texts }).await,
    }
}

/// Commits the copies together with the batch's copied mark.
pub async fn commit(
    links: &mut Links,
    shape: &Shape,
    (ledger, batch): (&Ledger, BatchId),
    (mut copier, harvest): (Copier<'_>, &Harvest),
    rewrite: Rewrite,
) -> Result<Verified, Setback> {
    let mut manifest = Manifest {
        roots: harvest.root_keys().map(|key| shape.root().layout.key_text(key)).collect(),
        ..Manifest::default()
    };
    let mut targets = Vec::new();
    for (table, member) in shape.moving() {
        let (copies, read) = (copier.copies.remove(&table).unwrap_or_default(), harvest.keys[table].len());
        if copies.rows() != read as u64 {
            return Err(Setback::Mismatch(format!(
                "{read} rows of {} were found, and {} copied",
                member.name(),
                copies.rows()
            )));
        }
        targets.extend((read > 0).then_some(&member.target().placed));
        manifest.add(&member.layout, &member.layout_id, copies);
    }
    confirm_unchanged(&mut links.to, &targets).await?;
    links.from.keep_alive().await?;
    let session = links.ledger_with_copies().await?;
    session
        .call(async |connection| {
            ledger.commit_manifest(connection, batch, BatchState::Copied, &manifest, rewrite).await
        })
        .await?;
    Ok(Verified { tables: manifest.tables })
}

async fn compare(
    to: &mut Session,
    member: &Member,
    rows: &[&[u8]],
    hashes: &[Hash],
    projection: Projection,
) -> Result<(), Setback> {
    let layout = &member.layout;
    let keys: KeySet = rows.iter().map(|row| layout.key(row)).collect();
    // They made one page, so they are asked for at once.
    let yield_bytes = Cell::new(Some(rows.iter().map(|row| row.len()).sum::<usize>() / rows.len() / 4));
    let lookup = Lookup {
        ranges: Ranges::Loose,
        yield_bytes: &yield_bytes,
        ..member.target().placed.access.by_key(projection, Lock::None)
    };
    let (mut reader, mut seen) = (lookup.read(Tuples::clone(&keys)), vec![false; rows.len()]);
    while let Some(page) = to.call(async |connection| reader.next(connection).await).await? {
        for (copy, place) in page.iter().filter_map(|row| Some((row, keys.place(layout.key(row))?))) {
            if hash(copy) != hashes[place] {
                let columns = layout.differences(rows[place], copy).join(", ");
                return Err(mismatch(member, keys.get(place), &format!("differs from the original in {columns}")));
            }
            seen[place] = true;
        }
    }
    match seen.iter().position(|seen| !seen) {
        Some(place) => {
            Err(mismatch(member, keys.get(place), &format!("is not there under its {}", layout.key_names().join(", "))))
        }
        None => Ok(()),
    }
}

async fn count(to: &mut Session, member: &Member, rows: &[&[u8]]) -> Result<(), Setback> {
    let access = &member.target().placed.access;
    let conditions = access.key_matcher(Ranges::Exact).conditions(rows.iter().map(|row| member.layout.key(row)));
    let statements =
        conditions.iter().map(|keys| format!("SELECT COUNT(*) FROM {} WHERE {}", access.through_key(), keys.sql));
    let mut found = 0;
    to.for_each(statements, |answer| answer.parse(0).map(|count: usize| found += count)).await?;
    if found == rows.len() {
        return Ok(());
    }
    Err(Setback::Mismatch(format!(
        "verification failed: {} rows of {} were written, and {found} are there",
        rows.len(),
        member.name()
    )))
}

fn mismatch(member: &Member, key: &[u8], what: &str) -> Setback {
    let (table, key) = (member.name(), member.layout.key_text(key));
    Setback::Mismatch(format!(
        "verification failed: the copy of row {key} of {table} {what}.\n\
         Look for a trigger, a narrower column, or a proxy that changes what is written."
    ))
}
