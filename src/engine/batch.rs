//! One attempt at one batch, in any mode: its steps, in order.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Setback;
use super::copy::Copier;
use super::delete::{self, Warrant};
use super::member::{Member, confirm_unchanged};
use super::outdated::Outdated;
use super::pass::Pass;
use super::recover::{self, Knowledge, Owned, Verdict};
use super::relay::{relay, within_budget};
use super::restore::Leftovers;
use super::route::Links;
use super::session::Session;
use super::survey::{Discovery, Survey};
use super::verify::{self, Verified};
use super::walk::{Harvest, Manner, Walk};
use crate::config::Mode;
use crate::graph::TableId;
use crate::mysql::NOW_MICROS;
use crate::row::{Lock, Projection, Tuples};
use crate::store::{BatchId, BatchState, BatchTable, Manifest, Note, Recorded, Rewrite, Timings, is_ahead};

/// The budget of a batch of several families. One family alone may be larger.
pub const MOST_ROWS: usize = 50_000;
const MOST_BYTES: usize = 32 << 20;

pub struct Batch {
    /// `None` until the ledger has it.
    pub id: Option<BatchId>,
    pub roots: Tuples,
    /// Whether this process knows that no COMMIT of its delete was ever sent.
    pub undeleted: bool,
    /// Whether to count its rows and bytes before any is copied.
    pub suspect: bool,
}

impl Batch {
    pub fn new(roots: Tuples) -> Self {
        Self { id: None, roots, undeleted: true, suspect: false }
    }
}

/// What became of a batch. All that is left is to say so in the ledger.
#[derive(Default)]
pub struct Moved {
    /// Empty if nothing went with it.
    pub tables: Vec<BatchTable>,
    pub roots: usize,
    /// Roots that are still to be dealt with, by another batch.
    pub remaining: Tuples,
    /// Whether it was an earlier run that moved these rows.
    pub earlier: bool,
    pub timings: Timings,
    pub delete_statements: u32,
    pub largest_row: usize,
    pub overhead: Duration,
    pub notes: Vec<Note>,
}

pub struct Attempt<'a> {
    pass: &'a Pass<'a>,
    links: &'a mut Links,
    batch: &'a mut Batch,
    /// What the ledger had of the batch, if this is not the first attempt.
    recorded: Option<Recorded>,
    started: Instant,
    moved: Moved,
    /// For a restore.
    leftovers: Leftovers,
    /// For a purge whose plan counted copies: how many rows of each table have one.
    copies_found: BTreeMap<TableId, u64>,
}

impl<'a> Attempt<'a> {
    pub fn new(pass: &'a Pass<'a>, links: &'a mut Links, batch: &'a mut Batch) -> Self {
        let (recorded, moved, leftovers, copies_found) = Default::default();
        Self { pass, links, batch, recorded, started: Instant::now(), moved, leftovers, copies_found }
    }

    pub async fn run(mut self) -> Result<Moved, Setback> {
        let id = self.record().await?;
        self.begin().await?;
        let owned = match self.recover().await? {
            Some(Verdict::Over { tables, remaining }) => return self.already_over(tables, remaining).await,
            Some(Verdict::Ours(owned)) => Some(owned),
            None => None,
        };
        let mut copier = self.pass.mode().copies().then(|| self.copier(id, owned.as_ref()));
        let survey = self.discover_and_copy(copier.as_mut()).await?;
        self.keep_versions(id, copier.as_mut(), owned.as_ref(), &survey.harvest).await?;
        self.verify_and_confirm(copier.as_mut(), &survey.harvest).await?;
        if let Some(allowance) = &self.pass.allowance {
            allowance.claim(id, &self.pass.shape, &survey.harvest, &self.copies_found)?;
        }
        self.take_back(owned.as_ref(), &survey.harvest).await?;
        let verified = match copier {
            _ if survey.harvest.roots == 0 => return self.drop_batch(id).await,
            Some(copier) => Some(self.commit_copies(id, copier, &survey.harvest).await?),
            None => None,
        };
        let purged = if verified.is_none() { self.record_purge(id, &survey.harvest).await? } else { Vec::new() };
        self.delete(&survey, verified.as_ref().map_or(Warrant::Purge, Warrant::Copied)).await?;
        self.pass.recent_copies.add(&survey.harvest);
        Ok(Moved { tables: verified.map_or(purged, Verified::into_tables), roots: survey.harvest.roots, ..self.moved })
    }

    /// Records the batch as discovered, or reads what an earlier attempt left of it.
    async fn record(&mut self) -> Result<BatchId, Setback> {
        let (ledger, session) = (&self.pass.ledger, self.links.ledger());
        if let Some(id) = self.batch.id {
            self.recorded = Some(session.call(async |connection| ledger.recorded(connection, id).await).await?);
            return Ok(id);
        }
        let roots: Vec<String> =
            self.batch.roots.iter().map(|key| self.pass.shape.root().layout.key_text(key)).collect();
        let id = session.call(async |connection| ledger.discover(connection, self.pass.mode(), &roots).await).await?;
        Ok(*self.batch.id.insert(id))
    }

    async fn begin(&mut self) -> Result<(), Setback> {
        let reading = match self.pass.mode() {
            Mode::CopyOnly => {
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
            }
            _ => "BEGIN",
        };
        let (Pass { recent_copies, shape, route, record, .. }, Links { from, to, .. }) = (self.pass, &mut *self.links);
        let reading = from.query(format!("{reading}; SELECT {NOW_MICROS}"));
        let (now, ()) = tokio::try_join!(reading, recent_copies.begin(to, shape, route))?;
        if is_ahead(record.clock, now[0].parse(0)?) {
            return Err(Setback::Fatal(format!(
                "the clock of the {} has been set back to before the time that NOW() stands for in this run",
                route.from.name
            )));
        }
        self.links.take_overhead();
        self.started = Instant::now();
        Ok(())
    }

    /// `None` if no earlier attempt got as far as to commit anything.
    async fn recover(&mut self) -> Result<Option<Verdict>, Setback> {
        let Some(recorded) = &self.recorded else { return Ok(None) };
        let Pass { route, shape, .. } = self.pass;
        let members: Vec<&Member> =
            recorded.tables.iter().filter_map(|table| Some(&shape.members[&shape.graph.find(&table.table)?])).collect();
        let knowledge = if self.batch.undeleted { Knowledge::Undeleted } else { Knowledge::SameServer };
        recover::settle(self.links, (self.pass, route), recorded, &members, knowledge).await
    }

    fn copier<'o>(&self, id: BatchId, owned: Option<&'o Owned>) -> Copier<'o>
    where
        'a: 'o,
    {
        let Pass { shape, route, job, ledger, .. } = self.pass;
        let outdated = Outdated::new(shape, route, job.on_conflict, (ledger.job_id, id), self.batch.roots.clone());
        Copier::new(shape, job.verification.check(), owned, outdated)
    }

    /// Moves to the versions tables what would otherwise be lost, or be left under rows that it does not belong to.
    async fn keep_versions(
        &mut self,
        id: BatchId,
        copier: Option<&mut Copier<'_>>,
        owned: Option<&Owned>,
        harvest: &Harvest,
    ) -> Result<(), Setback> {
        let (Pass { shape, route, departed, .. }, Links { from, to, .. }) = (self.pass, &mut *self.links);
        self.moved.notes = std::mem::take(&mut self.leftovers).keep(from, (route, id), shape).await?;
        // `copy-only` may have left a row under a parent that has no copy itself.
        if let Some(copier) = copier.filter(|copier| copier.met_older_copies || self.pass.follows_copy_only) {
            // This batch's own copies are taken back, and need no version.
            let is_absent = |table, key: &[u8]| {
                departed.borrow().contains(table, key)
                    || owned.is_some_and(|owned| owned.contains(shape.members[&table].name(), key))
            };
            from.beside(async |_| Ok(()), copier.outdated.sweep(to, harvest, &is_absent)).await?;
            self.moved.notes.append(&mut copier.outdated.notes);
        }
        Ok(())
    }

    async fn already_over(mut self, tables: Vec<BatchTable>, remaining: Tuples) -> Result<Moved, Setback> {
        tokio::try_join!(self.links.from.execute("COMMIT"), self.links.to.execute("COMMIT"))?;
        let recorded = self.recorded.take().expect("only a recorded batch can be over");
        let roots = if tables.is_empty() { 0 } else { recorded.roots.len() - remaining.len() };
        // Where only the answer to the commit that closed the batch was lost, any of its roots may be left.
        let closed = matches!(recorded.state, BatchState::Completed | BatchState::Dropped);
        let remaining = if closed { self.batch.roots.clone() } else { remaining };
        Ok(Moved { tables, roots, remaining, earlier: recorded.run_id != self.pass.ledger.run_id, ..self.moved })
    }

    /// Locks the families, and copies their rows as they arrive, or after a survey where one is needed.
    async fn discover_and_copy(&mut self, mut copier: Option<&mut Copier<'_>>) -> Result<Survey, Setback> {
        let Pass { shape, selection, job, departed, restore, .. } = self.pass;
        let (most_in_a_family, alone) = (job.processing.max_family_rows, self.batch.roots.len() == 1);
        let manner = Manner {
            shape,
            selection,
            lock: if shape.mode.deletes() { Lock::Update } else { Lock::None },
            projection: Projection::Links,
            most_rows: if alone { most_in_a_family } else { MOST_ROWS },
            is_absent: &|table, key| departed.borrow().contains(table, key),
        };
        let most_bytes = if alone { usize::MAX } else { MOST_BYTES };
        let streams =
            !(shape.needs_survey() || restore.is_some() || self.batch.suspect || most_in_a_family < MOST_ROWS);
        if let Some(copier) = copier.as_mut().filter(|_| streams) {
            let manner = Manner { projection: Projection::Rows, ..manner };
            let mut walk = Walk::start(&mut self.links.from, manner, &self.batch.roots).await?;
            relay(self.links, copier, most_bytes, async |from| walk.next(from).await).await?;
            return Ok(Survey::by_table(shape, walk.harvest));
        }
        let weighs = self.batch.suspect && !alone && copier.is_some();
        let manner = Manner { projection: if weighs { Projection::Sizes } else { Projection::Links }, ..manner };
        let history = restore.as_ref().and_then(|checks| checks.history());
        let mut discovery =
            Discovery::walk(&mut self.links.from, Some(&mut self.links.to), history, manner, &self.batch.roots).await?;
        self.inspect(manner, &mut discovery).await?;
        let survey = discovery.survey(&mut self.links.from, manner, most_in_a_family).await?;
        let Some(copier) = copier else { return Ok(survey) };
        within_budget(survey.harvest.bytes.iter().sum::<u64>() as usize, most_bytes)?;
        relay(self.links, copier, most_bytes, survey.rows(shape)).await?;
        Ok(survey)
    }

    /// Refuses the rows that a restore cannot put back, or that lack the copy with which their purge was approved.
    async fn inspect(&mut self, manner: Manner<'_>, discovery: &mut Discovery<'_>) -> Result<(), Setback> {
        let (Pass { restore, allowance, .. }, Links { from, to, .. }) = (self.pass, &mut *self.links);
        if let Some(restore) = restore {
            self.leftovers = restore.inspect(from, to, manner, &self.batch.roots, discovery).await?;
        }
        if let Some((allowance, id)) = allowance.as_ref().zip(self.batch.id) {
            self.copies_found = allowance.copies.check(from, to, (allowance, id), manner.shape, discovery).await?;
        }
        Ok(())
    }

    /// Checks the last of the copies. Confirms meanwhile, now that all is locked, what the batch took for granted while
    /// it was not.
    async fn verify_and_confirm(&mut self, copier: Option<&mut Copier<'_>>, harvest: &Harvest) -> Result<(), Setback> {
        let (Pass { shape, selection, watch, .. }, Links { from, to, .. }) = (self.pass, &mut *self.links);
        let read: Vec<_> = shape
            .moving()
            .filter(|&(table, _)| !harvest.keys[table].is_empty())
            .map(|(_, member)| &member.from)
            .collect();
        let confirm = async |from: &mut Session| {
            confirm_unchanged(from, &read).await?;
            if shape.mode.deletes() && harvest.roots > 0 {
                selection.confirm(from, &shape.root().from.access, &harvest.root_keys().collect()).await?;
            }
            Ok(())
        };
        let verify = async {
            match copier {
                Some(copier) => copier.verifier.finish(to).await,
                None => Ok(()),
            }
        };
        from.beside(confirm, verify).await?;
        if harvest.roots > 0 {
            watch.confirm_unchanged(self.links, shape).await?;
        }
        Ok(())
    }

    async fn take_back(&mut self, owned: Option<&Owned>, harvest: &Harvest) -> Result<(), Setback> {
        let (Some(owned), Pass { shape, route, .. }) = (owned, self.pass) else { return Ok(()) };
        let members: Vec<&Member> = shape.moving().map(|(_, member)| member).collect();
        let goes = |member: &Member, key: &[u8]| {
            shape.graph.find(member.name()).is_some_and(|table| harvest.keys[table].contains(key))
        };
        owned.take_back(self.links, route, &members, goes).await
    }

    /// None of its roots matches any more. Copies that were taken back go together with their record.
    async fn drop_batch(self, id: BatchId) -> Result<Moved, Setback> {
        recover::drop_batch(self.links, &self.pass.ledger, id).await?;
        Ok(self.moved)
    }

    async fn commit_copies(&mut self, id: BatchId, copier: Copier<'_>, harvest: &Harvest) -> Result<Verified, Setback> {
        let (copying, verifying, discovered) = (copier.copying, copier.verifier.time, self.started.elapsed());
        self.moved.largest_row = copier.largest_row;
        let (Pass { shape, ledger, .. }, rewrite) = (self.pass, self.rewrite(harvest));
        let verified = verify::commit(self.links, shape, (ledger, id), (copier, harvest), rewrite).await?;
        let committing = self.started.elapsed() - discovered;
        self.links.quickest_commit = Some(committing.min(self.links.quickest_commit.unwrap_or(committing)));
        self.moved.timings.copy = millis(copying);
        self.moved.timings.verify = millis(verifying + committing);
        if !shape.mode.deletes() && shape.has_blockers() {
            self.pass.departed.borrow_mut().add(shape, harvest);
        }
        Ok(verified)
    }

    /// A purge writes its counts before it deletes, which also shows that the run still owns the job.
    async fn record_purge(&mut self, id: BatchId, harvest: &Harvest) -> Result<Vec<BatchTable>, Setback> {
        let (Pass { shape, ledger, .. }, rewrite) = (self.pass, self.rewrite(harvest));
        let table = |(id, member): (usize, &Member)| BatchTable {
            table: member.name().to_owned(),
            rows: harvest.keys[id].len() as u64,
            found: self.copies_found.get(&id).copied().unwrap_or(0),
            layout: member.layout_id.clone(),
            ..BatchTable::default()
        };
        let manifest = Manifest {
            roots: harvest.root_keys().map(|key| shape.root().layout.key_text(key)).collect(),
            tables: shape.moving().map(table).filter(|table| table.rows > 0).collect(),
            copies: Vec::new(),
        };
        let commit = async |connection: &mut _| {
            ledger.commit_manifest(connection, id, BatchState::Discovered, &manifest, rewrite).await
        };
        self.links.ledger().call(commit).await?;
        Ok(manifest.tables)
    }

    async fn delete(&mut self, survey: &Survey, warrant: Warrant<'_>) -> Result<(), Setback> {
        let (Pass { shape, job, .. }, before) = (self.pass, self.started.elapsed());
        if shape.mode.deletes() {
            let deleted =
                delete::families(&mut self.links.from, shape, survey, warrant, job.processing.batch_delete_size);
            self.moved.delete_statements = deleted.await?;
        }
        self.batch.undeleted = false;
        self.links.from.execute("COMMIT").await?;
        let (timings, locked) = (&mut self.moved.timings, self.started.elapsed());
        timings.discover = millis(before).saturating_sub(timings.copy + timings.verify);
        (timings.delete, timings.locked) = (millis(locked - before), millis(locked));
        self.moved.overhead = self.links.take_overhead();
        Ok(())
    }

    fn rewrite(&self, harvest: &Harvest) -> Rewrite {
        let again = self.recorded.is_some();
        Rewrite { roots: again || harvest.roots != self.batch.roots.len(), keys: again }
    }
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}
