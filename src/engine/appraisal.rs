//! The preview for a plan: it lists the roots, and finds all else that a reviewer wants to know of their families.

use serde::{Deserialize, Serialize};

use super::preview::{Preview, Stage};
use super::route::Route;
use super::session::Session;
use super::shape::Shape;
use super::twins::Twins;
use super::{Failure, Setback, statements};
use crate::config::{Config, Job, Mode};
use crate::mysql::ident;
use crate::row::{Layout, Tuples};
use crate::store::RunOptions;
use crate::store::plans::{Builder, PlanTable};

const LARGEST_FAMILIES: usize = 5;
/// Up to this many rows, a table is counted. Beyond, that would be a long scan for the sake of a percentage.
const MOST_TO_COUNT: u64 = 20_000;

pub struct Appraisal {
    pub preview: Preview,
    pub tables: Vec<PlanTable>,
    pub largest: Vec<FamilySize>,
    /// A few root keys from all over the list.
    pub samples: Vec<String>,
    pub statements: Vec<statements::Statement>,
    pub root: Layout,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FamilySize {
    pub key: String,
    pub rows: u64,
}

#[derive(Default)]
pub struct Details {
    /// The roots that would go, since they were last taken from here.
    roots: Tuples,
    /// By table.
    bytes: Vec<u64>,
    /// Largest first.
    largest: Vec<(usize, Vec<u8>)>,
    /// Every `2^thinnings`th of the `seen` roots.
    samples: Vec<Vec<u8>>,
    thinnings: u32,
    seen: u64,
    pub twins: Twins,
}

impl Details {
    /// Takes a batch's bytes by table, and its roots with the sizes of their families.
    pub fn add<'k>(&mut self, bytes: &[u64], families: impl Iterator<Item = (&'k [u8], usize)>) {
        self.bytes.iter_mut().zip(bytes).for_each(|(sum, bytes)| *sum += bytes);
        for (key, size) in families {
            self.roots.push(key);
            let rank = self.largest.partition_point(|(larger, _)| *larger >= size);
            if rank < LARGEST_FAMILIES && size > 1 {
                self.largest.insert(rank, (size, key.to_vec()));
                self.largest.truncate(LARGEST_FAMILIES);
            }
            if self.seen.trailing_zeros() >= self.thinnings {
                self.samples.push(key.to_vec());
            }
            if self.samples.len() > 10 {
                (self.samples, self.thinnings) = (self.samples.drain(..).step_by(2).collect(), self.thinnings + 1);
            }
            self.seen += 1;
        }
    }
}

/// Gives the builder the roots as it finds them. Dropping the future ends the work.
pub async fn appraise(config: &Config, job: &Job, builder: &Builder<'_>) -> Result<Appraisal, Failure> {
    let (mode, options) = (builder.plan.mode, RunOptions::default());
    let (stage, sessions) = Stage::set(config, job, mode, &options, None).await?;
    let (shape, root) = (&stage.shape, &stage.shape.root().layout);
    let mut details = Details { bytes: vec![0; shape.graph.tables.len()], ..Details::default() };
    if mode == Mode::Purge {
        details.twins = Twins::load(&Route::new(config, Mode::Archive).to, shape, &sessions.0).await?;
    }
    let mut rehearsal = stage.rehearsal(job, sessions);
    rehearsal.details = Some(details);
    let list = async |rehearsal: &mut super::rehearsal::Rehearsal<'_>| {
        let roots = rehearsal.details.as_mut().map(|details| std::mem::take(&mut details.roots)).unwrap_or_default();
        builder.rows.set(rehearsal.preview.rows());
        Ok(builder.list(roots.iter().map(|key| root.key_text(key))).await?)
    };
    stage.play(config, &options, &mut rehearsal, list).await?;

    let details = rehearsal.details.take().expect("it was given them");
    let tables = tables(&mut rehearsal.session, shape, &rehearsal.preview, &details).await?;
    details.twins.close().await;
    let sized = |(rows, key): &(usize, Vec<u8>)| FamilySize { key: root.key_text(key), rows: *rows as u64 };
    Ok(Appraisal {
        preview: rehearsal.finish().await,
        tables,
        largest: details.largest.iter().map(sized).collect(),
        samples: details.samples.iter().map(|key| root.key_text(key)).collect(),
        statements: statements::of(shape, job),
        root: Layout::clone(root),
    })
}

async fn tables(
    session: &mut Session,
    shape: &Shape,
    preview: &Preview,
    details: &Details,
) -> Result<Vec<PlanTable>, Setback> {
    let mut tables = Vec::new();
    for (table, counted) in shape.graph.copy_order().zip(&preview.tables) {
        let name = ident(&counted.table);
        // The catalogue's figure may be a day old. The optimizer's is not.
        let explained = session.query(format!("EXPLAIN FORMAT = TRADITIONAL SELECT * FROM {name}")).await?;
        let mut total =
            explained.first().and_then(|row| row.named("rows")?.parse().ok()).unwrap_or(0).max(counted.rows);
        if total < MOST_TO_COUNT {
            let count = format!("SELECT COUNT(*) FROM (SELECT 1 FROM {name} LIMIT {MOST_TO_COUNT}) few");
            total = session.query(count).await?[0].parse::<u64>(0)?.max(counted.rows);
        }
        let (identical, outdated_copies) = details.twins.counts(table);
        tables.push(PlanTable {
            table: counted.table.clone(),
            rows: counted.rows,
            bytes: details.bytes[table],
            copies: (shape.mode == Mode::Purge).then(|| identical.min(counted.rows)),
            outdated_copies,
            total,
            total_is_estimate: total >= MOST_TO_COUNT,
        });
    }
    Ok(tables)
}
