//! The preview for a plan. It lists the root rows, and collects the statistics that reviewers are shown.

use serde::{Deserialize, Serialize};

use super::existing_copies::{CopyCheck, ExistingCopies};
use super::row_stats::RowStats;
use super::setup::Setup;
use super::simulate::Simulation;
use super::{Preview, PreviewRequest, statements};
use crate::archive::Archive;
use crate::config::{Config, Job, Mode};
use crate::error::{BatchError, Failure};
use crate::mysql::ident;
use crate::row::Layout;
use crate::session::Session;
use crate::store::RunOptions;
use crate::store::plans::{Builder, PlanTable};
use crate::tables::ResolvedJob;

/// A table's rows are counted exactly up to this number. A larger table is estimated, because a long scan is not worth
/// it for a percentage.
const MAX_TO_COUNT: u64 = 20_000;

pub struct PlanStats {
    pub preview: Preview,
    pub tables: Vec<PlanTable>,
    pub largest: Vec<FamilySize>,
    /// A few root keys that are spread evenly over the list.
    pub samples: Vec<String>,
    pub statements: Vec<statements::Statement>,
    pub root: Layout,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FamilySize {
    /// The key of a row of the job's table.
    pub key: String,
    /// The number of rows that go with that key: the row itself and its related rows.
    pub rows: u64,
}

/// Passes the keys to the builder as it finds them. Dropping the future cancels the work.
pub async fn plan_stats(
    config: &Config,
    job: &Job,
    builder: &Builder<'_>,
    check: &CopyCheck,
) -> Result<PlanStats, Failure> {
    let request = PreviewRequest { mode: builder.plan.mode, options: RunOptions::default() };
    let (setup, connections) = Setup::new(config, job, &request, None).await?;
    let (resolved, root) = (&setup.finder.resolved, &setup.finder.resolved.root().layout);
    let existing_copies = match request.mode {
        Mode::Purge => ExistingCopies::load(&Archive::new(config, None), resolved, check).await?,
        _ => ExistingCopies::default(),
    };
    let mut simulation = setup.simulation(job, connections);
    simulation.stats = Some(RowStats::new(resolved.graph.tables.len(), existing_copies));
    let save_keys = async |simulation: &mut Simulation<'_>| {
        builder.rows.set(simulation.preview.rows());
        let stats = simulation.stats.as_mut().expect("the stats were set above");
        for (table, keys) in stats.existing_copies.take_uncopied() {
            builder.add_uncopied(&table, &keys).await?;
        }
        Ok(builder.add_roots(std::mem::take(&mut stats.roots).iter().map(|key| root.key_text(key))).await?)
    };
    setup.run(&mut simulation, save_keys).await?;

    let stats = simulation.stats.take().expect("the stats were set above");
    let tables = tables(&mut simulation.session, resolved, &simulation.preview, &stats).await?;
    stats.existing_copies.close().await;
    let to_family_size = |(rows, key): &(usize, Vec<u8>)| FamilySize { key: root.key_text(key), rows: *rows as u64 };
    Ok(PlanStats {
        preview: simulation.finish().await,
        tables,
        largest: stats.largest.iter().map(to_family_size).collect(),
        samples: stats.samples.iter().map(|key| root.key_text(key)).collect(),
        statements: statements::of(&setup.finder, job.verification.level()),
        root: Layout::clone(root),
    })
}

async fn tables(
    session: &mut Session,
    resolved: &ResolvedJob,
    preview: &Preview,
    stats: &RowStats,
) -> Result<Vec<PlanTable>, BatchError> {
    let mut tables = Vec::new();
    for (table, counted) in resolved.graph.copy_order().zip(&preview.tables) {
        let name = ident(&counted.table);
        // The row count in information_schema may be a day old, but the optimizer's estimate is current.
        let explained = session.query(format!("EXPLAIN FORMAT = TRADITIONAL SELECT * FROM {name}")).await?;
        let mut total =
            explained.first().and_then(|row| row.named("rows")?.parse().ok()).unwrap_or(0).max(counted.rows);
        if total < MAX_TO_COUNT {
            let count = format!("SELECT COUNT(*) FROM (SELECT 1 FROM {name} LIMIT {MAX_TO_COUNT}) few");
            total = session.query(count).await?[0].parse::<u64>(0)?.max(counted.rows);
        }
        let (identical, outdated_copies) = stats.existing_copies.counts(table);
        tables.push(PlanTable {
            table: counted.table.clone(),
            rows: counted.rows,
            bytes: stats.bytes[table],
            copies: (resolved.mode == Mode::Purge).then(|| identical.min(counted.rows)),
            outdated_copies,
            total,
            total_is_estimate: total >= MAX_TO_COUNT,
        });
    }
    Ok(tables)
}
