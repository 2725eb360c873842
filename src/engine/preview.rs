//! What a run would take, found by the run's own discovery, without locks and without writing anything.

use serde::{Deserialize, Serialize};

use super::feed::{Feed, Source};
use super::pulls::Pull;
use super::rehearsal::Rehearsal;
use super::route::Route;
use super::scan::Scanner;
use super::selection::Selection;
use super::session::{Role, Session};
use super::shape::Shape;
use super::{Failure, launch};
use crate::config::{Config, Job, Mode};
use crate::store::RunOptions;

#[derive(Debug, Clone)]
pub struct PreviewRequest {
    pub mode: Mode,
    pub options: RunOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Preview {
    /// What `NOW()` was in the filter, in microseconds since 1970.
    pub clock: i64,
    /// The roots that would go.
    pub roots: u64,
    /// In copy order. A row that two families share counts once.
    pub tables: Vec<TablePreview>,
    pub held: Vec<HeldReason>,
    /// Rows that would go although they also belong to a family that stays.
    pub pulled: Vec<Pull>,
    /// For a restore: how many of its roots the job's filter would take again. `None` if the archive cannot evaluate it.
    pub matching_again: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TablePreview {
    pub table: String,
    pub rows: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HeldReason {
    pub reason: String,
    pub roots: u64,
    pub examples: Vec<String>,
}

impl Preview {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    pub fn roots_held(&self) -> u64 {
        self.held.iter().map(|held| held.roots).sum()
    }
}

pub async fn preview(config: &Config, job: &Job, request: &PreviewRequest) -> Result<Preview, Failure> {
    let (stage, session) = Stage::set(config, job, request.mode, &request.options).await?;
    let mut rehearsal = stage.rehearsal(job, session);
    stage.play(config, &request.options, &mut rehearsal, async |_| Ok(())).await?;
    Ok(rehearsal.finish().await)
}

/// What is fixed before a rehearsal begins.
pub(super) struct Stage {
    route: Route,
    pub shape: Shape,
    selection: Selection,
    clock: i64,
}

impl Stage {
    pub async fn set(config: &Config, job: &Job, mode: Mode, options: &RunOptions) -> Result<(Self, Session), Failure> {
        let (route, filter) = (Route::new(config, mode), launch::filter(job, mode, options)?);
        let mut session = Session::open(&route.from, Role::Scanner, None).await?;
        let shape = Shape::load(job, &route, &mut session, None).await?;
        let clock = Selection::clock(&mut session).await?;
        Ok((Self { route, shape, selection: Selection::new(filter.as_ref(), clock), clock }, session))
    }

    pub fn rehearsal<'a>(&'a self, job: &'a Job, session: Session) -> Rehearsal<'a> {
        Rehearsal::new(job, &self.shape, &self.selection, self.clock, (&self.route.from, session))
    }

    /// Goes through the pass, and calls `between` after each batch.
    pub async fn play(
        &self,
        config: &Config,
        options: &RunOptions,
        rehearsal: &mut Rehearsal<'_>,
        between: impl AsyncFn(&mut Rehearsal<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let root = self.shape.root();
        let source = Source::new(config, options, Scanner::new(&root.from.access, &self.selection, None));
        let mut feed = Feed::new(source, &self.route, &root.layout, None);
        while !feed.done {
            let (roots, mut done) = (feed.page().await?.keys, 0);
            while done < roots.len() {
                done += rehearsal.take(roots.range(done..roots.len())).await?;
                between(rehearsal).await?;
            }
        }
        feed.close().await;
        while rehearsal.look_again().await? {}
        between(rehearsal).await
    }
}
