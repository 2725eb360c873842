//! A pass that deletes nothing, but remembers what it would have.

use super::appraisal::Details;
use super::batch::MOST_ROWS;
use super::feed::SECOND_LOOK_ROOTS;
use super::preview::{HeldReason, Preview, TablePreview};
use super::pulls::Pulls;
use super::restore::RestoreChecks;
use super::selection::Selection;
use super::session::{Role, Session, Side};
use super::shape::Shape;
use super::survey::{Discovery, Survey};
use super::tree::Tree;
use super::walk::{Absent, Harvest, Manner};
use super::{Hold, Setback};
use crate::config::{Job, Mode};
use crate::row::{Lock, Projection, Tuples};

/// How many root keys are named for each reason to hold them back.
const EXAMPLES: usize = 5;
/// A reason that names a row is another one for each root. Past this many, the rest are counted together.
const MOST_REASONS: usize = 20;

pub struct Rehearsal<'a> {
    job: &'a Job,
    shape: &'a Shape,
    selection: &'a Selection,
    pub session: Session,
    /// A large tree is counted on two connections.
    second: (&'a Side, Option<Session>),
    /// Set where the server can do the counting.
    tree: Option<Tree<'a>>,
    departed: Absent,
    pulls: Pulls,
    /// Roots that are held back for a reason that may be gone by the end, and each one's place in `preview.held`.
    waiting: (Tuples, Vec<u32>),
    batch_roots: usize,
    pub preview: Preview,
    /// For a plan.
    pub details: Option<Details>,
    /// For a restore, with a session on the source.
    pub restore: Option<(&'a RestoreChecks, Session)>,
}

impl<'a> Rehearsal<'a> {
    pub fn new(
        job: &'a Job,
        shape: &'a Shape,
        selection: &'a Selection,
        clock: i64,
        (side, session): (&'a Side, Session),
    ) -> Self {
        let tables =
            shape.moving().map(|(_, member)| TablePreview { table: member.name().to_owned(), rows: 0 }).collect();
        let preview =
            Preview { clock, tables, matching_again: (shape.mode == Mode::Restore).then_some(0), ..Preview::default() };
        let (tree, (departed, pulls, waiting, details)) = (Tree::of(shape), Default::default());
        Self {
            job,
            shape,
            selection,
            session,
            second: (side, None),
            tree,
            departed,
            pulls,
            waiting,
            batch_roots: 1000,
            preview,
            details,
            restore: None,
        }
    }

    /// Takes a batch from the start of the roots, and says how many that were.
    pub async fn take<'k>(&mut self, roots: impl Iterator<Item = &'k [u8]>) -> Result<usize, Setback> {
        let (roots, before) = (roots.take(self.batch_roots).collect::<Tuples>(), self.preview.rows());
        let taken = roots.len();
        match self.tree {
            Some(_) => self.tally(roots).await?,
            None => self.walk(roots).await?,
        }
        let rows = (self.preview.rows() - before).max(1) as usize;
        self.batch_roots = (taken * MOST_ROWS / 2 / rows).clamp(1, SECOND_LOOK_ROOTS.min(4 * self.batch_roots));
        Ok(taken)
    }

    /// What kept a root back may have left since. Says whether any root was freed, and so may free another.
    pub async fn look_again(&mut self) -> Result<bool, Setback> {
        let (keys, mut reasons) = std::mem::take(&mut self.waiting);
        reasons.iter().for_each(|&reason| self.preview.held[reason as usize].roots -= 1);
        reasons.sort_unstable();
        reasons.dedup();
        reasons.iter().for_each(|&reason| self.preview.held[reason as usize].examples.clear());
        self.look_at(&keys).await?;
        Ok((1..keys.len()).contains(&self.waiting.0.len()))
    }

    /// Takes roots that were held back, the latest first.
    pub async fn look_at(&mut self, keys: &Tuples) -> Result<(), Setback> {
        for end in (1..=keys.len()).rev().step_by(SECOND_LOOK_ROOTS) {
            self.walk(keys.range(end.saturating_sub(SECOND_LOOK_ROOTS)..end).rev().collect()).await?;
        }
        Ok(())
    }

    pub async fn finish(self) -> Preview {
        let Self { mut preview, shape, pulls, session, second, restore, .. } = self;
        for session in [session].into_iter().chain(second.1).chain(restore.map(|(_, source)| source)) {
            session.close().await;
        }
        preview.held.retain(|held| held.roots > 0);
        Preview { pulled: pulls.finish(shape), ..preview }
    }

    async fn tally(&mut self, mut roots: Tuples) -> Result<(), Setback> {
        let (tree, most) = (self.tree.take().expect("only a tree is tallied"), self.job.processing.max_family_rows);
        if self.second.1.is_none() && self.preview.rows() > 0 && self.shape.members.len() > 1 {
            self.second.1 = Some(Session::open(self.second.0, Role::Scanner, None).await?);
        }
        let tally = loop {
            let sessions = [&mut self.session].into_iter().chain(&mut self.second.1);
            let tally = tree.tally(sessions, &roots, self.details.is_some()).await?;
            if tally.family_sizes.iter().all(|&size| size <= most) {
                break tally;
            }
            let mut fitting = Tuples::default();
            for (key, &size) in roots.iter().zip(&tally.family_sizes) {
                if size <= most { fitting.push(key) } else { self.hold(Hold::too_large(key, most)) }
            }
            roots = fitting;
        };
        self.add(roots.len(), |table| tally.rows[table]);
        if let Some(details) = &mut self.details {
            details.add(&tally.bytes, roots.iter().zip(tally.family_sizes));
            details.twins.compare_tree(&mut self.session, &tree, &roots).await?;
        }
        self.tree = Some(tree);
        Ok(())
    }

    /// Finds the families as a run does.
    async fn walk(&mut self, roots: Tuples) -> Result<(), Setback> {
        let (mut pending, most_in_a_family) = (vec![roots], self.job.processing.max_family_rows);
        while let Some(roots) = pending.pop() {
            let manner = Manner {
                shape: self.shape,
                selection: self.selection,
                lock: Lock::None,
                projection: if self.details.is_some() { Projection::Sizes } else { Projection::Links },
                most_rows: if roots.len() == 1 { most_in_a_family } else { MOST_ROWS },
                is_absent: &|table, key| self.departed.contains(table, key),
            };
            let surveyed = async {
                let (checks, source) = self.restore.as_mut().map(|(checks, source)| (&*checks, source)).unzip();
                let (session, history) = (&mut self.session, checks.and_then(|checks| checks.history()));
                let (mut discovery, mut notes) =
                    (Discovery::walk(session, source, history, manner, &roots).await?, Vec::new());
                if let Some((checks, source)) = &mut self.restore {
                    notes = checks.inspect(session, source, manner, &roots, &mut discovery).await?.notes;
                }
                Ok((discovery.survey(session, manner, most_in_a_family).await?, notes))
            };
            match surveyed.await {
                Ok((survey, notes)) => {
                    notes.into_iter().for_each(|note| note.add_to(&mut self.preview.notes));
                    self.count(&roots, &survey).await?;
                }
                Err(Setback::Holds(holds)) => {
                    pending.push(Hold::others(&holds, &roots));
                    holds.into_iter().for_each(|hold| self.hold(hold));
                }
                Err(Setback::Unfit(reason)) if roots.len() == 1 => {
                    self.hold(Hold { key: roots.get(0).to_vec(), reason, transient: false })
                }
                Err(Setback::Unfit(_)) => pending.extend(roots.halves().into_iter().rev()),
                Err(setback) => return Err(setback),
            }
        }
        Ok(())
    }

    async fn count(&mut self, roots: &Tuples, survey: &Survey) -> Result<(), Setback> {
        let (shape, harvest) = (self.shape, &survey.harvest);
        self.add(harvest.roots, |table| harvest.keys[table].len() as u64);
        self.departed.add(shape, harvest);
        if let Some(details) = &mut self.details {
            let size = |key| Some((key, *survey.family_sizes.get(harvest.keys[crate::graph::ROOT].place(key)?)?));
            details.add(&harvest.bytes, roots.iter().filter_map(size));
            details.twins.compare_harvest(&mut self.session, harvest).await?;
        }
        match shape.mode {
            Mode::Restore => self.count_restored(harvest).await,
            _ => self.pulls.add(&mut self.session, shape, self.selection, harvest).await,
        }
    }

    async fn count_restored(&mut self, harvest: &Harvest) -> Result<(), Setback> {
        let shape = self.shape;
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

    fn add(&mut self, roots: usize, rows: impl Fn(crate::graph::TableId) -> u64) {
        self.preview.roots += roots as u64;
        for (counted, table) in self.preview.tables.iter_mut().zip(self.shape.graph.copy_order()) {
            counted.rows += rows(table);
        }
    }

    fn hold(&mut self, mut hold: Hold) {
        let reasons = &mut self.preview.held;
        if reasons.len() >= MOST_REASONS && !reasons.iter().any(|held| held.reason == hold.reason) {
            hold.reason = "for further reasons, which the run lists root by root".to_owned();
        }
        let place = reasons.iter().position(|held| held.reason == hold.reason).unwrap_or_else(|| {
            reasons.push(HeldReason { reason: hold.reason, roots: 0, examples: Vec::new() });
            reasons.len() - 1
        });
        let held = &mut reasons[place];
        held.roots += 1;
        held.examples.extend((held.examples.len() < EXAMPLES).then(|| self.shape.root().layout.key_text(&hold.key)));
        if hold.transient {
            self.waiting.0.push(&hold.key);
            self.waiting.1.push(place as u32);
        }
    }
}
