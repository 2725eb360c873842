//! What a run would take, found by the run's own discovery, without locks and without writing anything.

use serde::{Deserialize, Serialize};

use super::feed::{Feed, Source};
use super::pulls::Pull;
use super::rehearsal::Rehearsal;
use super::restore::RestoreChecks;
use super::route::Route;
use super::scan::Scanner;
use super::selection::Selection;
use super::session::{Role, Session};
use super::shape::Shape;
use super::{Failure, launch};
use crate::config::{Config, Job, Mode};
use crate::row::{KeySet, Tuples};
use crate::store::sources::IfSilent;
use crate::store::{self, Moment, Note, PassKey, RootList, RunOptions, Store};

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
    pub notes: Vec<Note>,
    /// Set where a run would continue an unfinished pass, and these are the counts of its rest.
    pub resumes: Option<Resumption>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Resumption {
    pub pass: i64,
    /// The root key after which it goes on.
    pub position: Option<String>,
    /// What `NOW()` is in the filter.
    pub clock: Moment,
}

impl std::fmt::Display for Resumption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { pass, position, clock } = self;
        let start = position.as_ref().map_or("from the first key".to_owned(), |key| format!("after key {key}"));
        write!(f, "The next run resumes the unfinished pass {pass} {start}, with NOW() fixed at {clock}.")
    }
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
    let store = Store::new(config);
    let tracked = store.open_existing().await?.then_some(&store);
    let (stage, sessions) = Box::pin(Stage::set(config, job, request.mode, &request.options, tracked)).await?;
    store.close().await;
    let mut rehearsal = stage.rehearsal(job, sessions);
    stage.play(config, &request.options, &mut rehearsal, async |_| Ok(())).await?;
    let resumes = stage.resumed.as_ref().map(|Resumed { pass, .. }| Resumption {
        pass: pass.id,
        position: pass.position.clone(),
        clock: Moment(jiff::Timestamp::from_microsecond(pass.clock).unwrap_or_default()),
    });
    Ok(Preview { resumes, ..rehearsal.finish().await })
}

/// What is fixed before a rehearsal begins.
pub(super) struct Stage {
    route: Route,
    pub shape: Shape,
    selection: Selection,
    clock: i64,
    restore: Option<RestoreChecks>,
    resumed: Option<Resumed>,
}

/// The unfinished pass that a run would continue.
struct Resumed {
    pass: store::Pass,
    list: Option<RootList>,
    /// The roots that it has held back, and will have another look at.
    held: Vec<String>,
}

/// On the side that rows are read from, and for a restore on the source too.
pub(super) type Sessions = (Session, Option<Session>);

impl Stage {
    /// Without a store, it is that of a new pass.
    pub async fn set(
        config: &Config,
        job: &Job,
        mode: Mode,
        options: &RunOptions,
        store: Option<&Store>,
    ) -> Result<(Self, Sessions), Failure> {
        let (filter, mut source, mut job_id) = (launch::filter(job, mode, options)?, None, None);
        if let Some(store) = store {
            (source, job_id) = (Some(store.recognize(config, IfSilent::Fail).await?), store.job_id(&job.name).await?);
        }
        let route = Route::of_source(config, mode, source.as_ref());
        let (mut from, mut to, mut restore) = (Session::open(&route.from, Role::Scanner, None).await?, None, None);
        if mode == Mode::Restore {
            to = Some(Session::open(&route.to, Role::Scanner, None).await?);
        }
        let mut shape = Shape::load(job, &route, &mut from, to.as_mut()).await?;
        if let Some(to) = &mut to {
            // A job that has never run here may still restore what another job has archived.
            let job_id = store.map(|_| job_id.unwrap_or(0));
            restore = Some(RestoreChecks::load(&mut shape, &route, job_id, options, &mut from, to).await?);
        }
        let (now, mut resumed) = (Selection::clock(&mut from).await?, None);
        if let Some((store, source)) = store.zip(source.as_ref()) {
            let key = PassKey { config, job, source, mode, plan_id: None, restore: options.restore.as_ref() };
            resumed = Resumed::read(store, key, now).await?;
        }
        let clock = resumed.as_ref().map_or(now, |resumed| resumed.pass.clock);
        let selection = Selection::new(filter.as_ref(), clock);
        Ok((Self { route, shape, selection, clock, restore, resumed }, (from, to)))
    }

    pub fn rehearsal<'a>(&'a self, job: &'a Job, (from, to): Sessions) -> Rehearsal<'a> {
        let mut rehearsal = Rehearsal::new(job, &self.shape, &self.selection, self.clock, (&self.route.from, from));
        rehearsal.restore = self.restore.as_ref().zip(to);
        rehearsal
    }

    /// Goes through the pass, and calls `between` after each batch.
    pub async fn play(
        &self,
        config: &Config,
        options: &RunOptions,
        rehearsal: &mut Rehearsal<'_>,
        between: impl AsyncFn(&mut Rehearsal<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (root, mut after, mut held) = (self.shape.root(), Tuples::default(), Tuples::default());
        if let Some(Resumed { pass: store::Pass { position: Some(position), .. }, held: keys, .. }) = &self.resumed {
            root.layout.parse_key(position, &mut after).map_err(Failure::Other)?;
            keys.iter().try_for_each(|key| root.layout.parse_key(key, &mut held)).map_err(Failure::Other)?;
        }
        let scanner = Scanner::new(&root.from.access, &self.selection, after.last().map(<[u8]>::to_vec));
        let list = self.resumed.as_ref().and_then(|resumed| resumed.list.clone());
        let source = list.map_or_else(|| Source::new(config, options, scanner), Source::Listed);
        let (mut feed, mut held) =
            (Feed::new(source, &self.route, &root.layout, None), held.iter().collect::<KeySet>());
        while !feed.done {
            let (roots, mut done) = (feed.page().await?.keys, 0);
            if !held.is_empty() {
                let scanned: KeySet = roots.iter().collect();
                held = held.iter().filter(|key| !scanned.contains(key)).collect();
            }
            while done < roots.len() {
                done += rehearsal.take(roots.range(done..roots.len())).await?;
                between(rehearsal).await?;
            }
        }
        feed.close().await;
        rehearsal.look_at(&held).await?;
        while rehearsal.look_again().await? {}
        between(rehearsal).await
    }
}

impl Resumed {
    async fn read(store: &Store, key: PassKey<'_>, now: i64) -> Result<Option<Self>, Failure> {
        let Some(pass) = store.resumable_pass(key, now).await? else { return Ok(None) };
        Ok(Some(Self { list: store.pass_list(&pass).await?, held: store.held_for_now(pass.id).await?, pass }))
    }
}
