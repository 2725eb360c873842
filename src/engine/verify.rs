//! Checks copies by the job's method, and commits them with their mark.

use std::time::{Duration, Instant};

use super::Setback;
use super::comparison::Comparison;
use super::copy::Copier;
use super::member::{Member, confirm_unchanged};
use super::route::Links;
use super::session::Session;
use super::shape::Shape;
use super::walk::Harvest;
use crate::config::Check;
use crate::row::{PAGE_BYTES, Ranges, Tuples};
use crate::store::{BatchId, BatchState, BatchTable, Ledger, Manifest, Rewrite};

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

/// Checks rows that were just written. It gathers a page of them, of any tables, to read back in one round trip.
pub struct Verifier<'a> {
    check: Check,
    waiting: Vec<Comparison<'a>>,
    pub time: Duration,
}

impl<'a> Verifier<'a> {
    pub fn new(check: Check) -> Self {
        Self { check, waiting: Vec::new(), time: Duration::ZERO }
    }

    pub async fn add(&mut self, to: &mut Session, member: &'a Member, rows: Tuples) -> Result<(), Setback> {
        let (target, started) = (member.target(), Instant::now());
        let typed_json = rows.iter().any(|row| target.inserter.has_typed_json(row));
        // Where the server was not strict, or a document was put together again, only a comparison protects the values.
        // So too where a trigger had its way with the rows.
        let delicate = typed_json || target.has_triggers || rows.iter().any(|row| target.inserter.needs_lax_mode(row));
        let checked = match self.check {
            _ if rows.is_empty() => Ok(()),
            Check::None => Ok(()),
            Check::Count if !delicate => count(to, member, &rows).await,
            _ if typed_json => Comparison::new(member, rows).with_json_types(to).await,
            // A document that was written as text has just the types that its text shows.
            _ => {
                self.waiting.push(Comparison::new(member, rows));
                Ok(())
            }
        };
        self.time += started.elapsed();
        checked.map_err(|setback| setback.at(member.name()))?;
        if self.waiting.iter().map(Comparison::bytes).sum::<usize>() >= PAGE_BYTES {
            self.finish(to).await?;
        }
        Ok(())
    }

    /// Checks the rows that are waiting.
    pub async fn finish(&mut self, to: &mut Session) -> Result<(), Setback> {
        let started = Instant::now();
        Comparison::together(to, std::mem::take(&mut self.waiting)).await?;
        self.time += started.elapsed();
        Ok(())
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
    copier.verifier.finish(&mut links.to).await?;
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

async fn count(to: &mut Session, member: &Member, rows: &Tuples) -> Result<(), Setback> {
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
