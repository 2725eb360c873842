//! What a run would take, found by the run's own discovery, without locks and without writing anything.

use serde::{Deserialize, Serialize};

use super::batch::MOST_ROWS;
use super::feed::{Feed, SECOND_LOOK_ROOTS, Source};
use super::pulls::{Pull, Pulls};
use super::route::Route;
use super::scan::Scanner;
use super::selection::Selection;
use super::session::{Role, Session};
use super::shape::Shape;
use super::survey::Survey;
use super::walk::{Absent, Manner};
use super::{Failure, Hold, Setback, launch};
use crate::config::{Config, Job, Mode};
use crate::row::{KeySet, Lock, Projection, Tuples};
use crate::store::RunOptions;

/// How many root keys are named for each reason to hold them back.
const EXAMPLES: usize = 5;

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
    let (route, filter) = (Route::new(config, request.mode), launch::filter(job, request.mode, &request.options)?);
    let mut session = Session::open(&route.from, Role::Scanner, None).await?;
    let shape = Shape::load(job, &route, &mut session, None).await?;
    let clock = Selection::clock(&mut session).await?;
    let selection = Selection::new(filter.as_ref(), clock);
    let source = Source::new(config, &request.options, Scanner::new(&shape.root().from.access, &selection, None));
    let mut feed = Feed::new(source, &route, &shape.root().layout, None);
    let mut rehearsal = Rehearsal::new(job, &shape, &selection, clock, session);
    while !feed.done {
        rehearsal.take(&feed.page().await?.keys).await?;
    }
    feed.close().await;
    Ok(rehearsal.finish().await?)
}

/// A pass that deletes nothing, but remembers what it would have.
struct Rehearsal<'a> {
    job: &'a Job,
    shape: &'a Shape,
    selection: &'a Selection,
    session: Session,
    departed: Absent,
    pulls: Pulls,
    holds: Vec<Hold>,
    batch_roots: usize,
    preview: Preview,
}

impl<'a> Rehearsal<'a> {
    fn new(job: &'a Job, shape: &'a Shape, selection: &'a Selection, clock: i64, session: Session) -> Self {
        let tables =
            shape.moving().map(|(_, member)| TablePreview { table: member.name().to_owned(), rows: 0 }).collect();
        let preview =
            Preview { clock, tables, matching_again: (shape.mode == Mode::Restore).then_some(0), ..Preview::default() };
        let (departed, pulls) = (Absent::default(), Pulls::default());
        Self { job, shape, selection, session, departed, pulls, holds: Vec::new(), batch_roots: 1000, preview }
    }

    async fn take(&mut self, roots: &Tuples) -> Result<(), Setback> {
        let mut done = 0;
        while done < roots.len() {
            let end = roots.len().min(done + self.batch_roots);
            let rows = self.batch(roots.range(done..end).collect()).await?;
            self.batch_roots =
                ((end - done) * MOST_ROWS / 2 / rows.max(1)).clamp(1, SECOND_LOOK_ROOTS.min(4 * self.batch_roots));
            done = end;
        }
        Ok(())
    }

    /// Gives the number of rows that the roots take.
    async fn batch(&mut self, roots: Tuples) -> Result<usize, Setback> {
        let (mut pending, mut rows, most_in_a_family) = (vec![roots], 0, self.job.processing.max_family_rows);
        while let Some(roots) = pending.pop() {
            let manner = Manner {
                shape: self.shape,
                selection: self.selection,
                lock: Lock::None,
                projection: Projection::Links,
                most_rows: if roots.len() == 1 { most_in_a_family } else { MOST_ROWS },
                is_absent: &|table, key| self.departed.contains(table, key),
            };
            match Survey::take(&mut self.session, manner, &roots, most_in_a_family).await {
                Ok(survey) => {
                    rows += survey.harvest.rows();
                    self.count(&survey).await?;
                }
                Err(Setback::Holds(holds)) => {
                    let held: KeySet = holds.iter().map(|hold| hold.key.as_slice()).collect();
                    pending.push(roots.iter().filter(|key| !held.contains(key)).collect());
                    self.holds.extend(holds);
                }
                Err(Setback::Unfit(reason)) if roots.len() == 1 => {
                    self.holds.push(Hold { key: roots.get(0).to_vec(), reason, transient: false })
                }
                Err(Setback::Unfit(_)) => {
                    let half = roots.len() / 2;
                    pending.extend([roots.range(half..roots.len()).collect(), roots.range(0..half).collect()]);
                }
                Err(setback) => return Err(setback),
            }
        }
        Ok(rows)
    }

    async fn count(&mut self, survey: &Survey) -> Result<(), Setback> {
        let (shape, harvest) = (self.shape, &survey.harvest);
        self.preview.roots += harvest.roots as u64;
        for (counted, table) in self.preview.tables.iter_mut().zip(shape.graph.copy_order()) {
            counted.rows += harvest.keys[table].len() as u64;
        }
        self.departed.add(shape, harvest);
        if shape.mode != Mode::Restore {
            return self.pulls.add(&mut self.session, shape, self.selection, harvest).await;
        }
        // A restored parent no longer keeps a shared row in the archive.
        for step in shape.steps.iter().filter(|step| shape.is_shared(step.edge.child)) {
            harvest.keys[step.edge.parent].iter().for_each(|key| self.departed.insert(step.edge.parent, key));
        }
        if let Some(count) = self.preview.matching_again {
            let own = Selection::new(Some(&self.job.filter), self.preview.clock);
            let matching =
                own.matching(&mut self.session, &shape.root().from.access, &harvest.root_keys().collect()).await;
            self.preview.matching_again = matching.as_ref().ok().map(|matching| count + matching.len() as u64);
            if matching.is_err() {
                self.session.execute(own.setting.leave).await?;
            }
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<Preview, Setback> {
        let mut before = usize::MAX;
        loop {
            let again: Vec<Hold> = self.holds.extract_if(.., |hold| hold.transient).collect();
            if again.is_empty() || again.len() >= std::mem::replace(&mut before, again.len()) {
                self.holds.extend(again);
                break;
            }
            for some in again.rchunks(SECOND_LOOK_ROOTS) {
                self.batch(some.iter().rev().map(|hold| hold.key.as_slice()).collect()).await?;
            }
        }
        let Self { mut preview, shape, holds, pulls, session, .. } = self;
        session.close().await;
        for hold in holds {
            let place = preview.held.iter().position(|held| held.reason == hold.reason).unwrap_or_else(|| {
                preview.held.push(HeldReason { reason: hold.reason, roots: 0, examples: Vec::new() });
                preview.held.len() - 1
            });
            let held = &mut preview.held[place];
            held.roots += 1;
            held.examples.extend((held.examples.len() < EXAMPLES).then(|| shape.root().layout.key_text(&hold.key)));
        }
        Ok(Preview { pulled: pulls.finish(shape), ..preview })
    }
}
