//! Where a pass gets its roots from.

use super::Setback;
use super::route::Route;
use super::scan::Scanner;
use super::session::{Role, Session};
use crate::config::Config;
use crate::row::{Layout, Tuples};
use crate::store::locks::{Names, Slot};
use crate::store::{self, Ledger, RestoreSelection, RootList, RunId, RunOptions};

/// Roots that block each other can leave only in one batch, so a second look takes many at a time.
pub const SECOND_LOOK_ROOTS: usize = 5000;

pub enum Source<'a> {
    /// The root table, in key order. Only this source and the next have a position.
    Scan(Scanner<'a>),
    /// The roots that a plan lists, or that a filter which reads other rows selected when the pass began.
    Listed(RootList),
    Keys(Vec<String>),
    /// The roots that a run archived, latest batch first.
    Run {
        schema: &'a str,
        run: RunId,
        before: i64,
    },
    /// The roots that the pass has held back for a reason that may be gone.
    Held {
        ledger: &'a Ledger,
        before: i64,
    },
}

impl<'a> Source<'a> {
    /// The roots that the options name, or else those that the scanner finds.
    pub fn new(config: &'a Config, options: &RunOptions, scanner: Scanner<'a>) -> Self {
        match &options.restore {
            Some(RestoreSelection::Keys(keys)) => Self::Keys(keys.clone()),
            Some(RestoreSelection::Run(run)) => Self::Run { schema: &config.job_schema, run: *run, before: i64::MAX },
            Some(RestoreSelection::Where(_)) | None => Self::Scan(scanner),
        }
    }
}

#[derive(Default)]
pub struct Page {
    pub keys: Tuples,
    /// For held roots: the id of each one's entry.
    pub entries: Vec<i64>,
}

pub struct Feed<'a> {
    pub source: Source<'a>,
    pub done: bool,
    route: &'a Route,
    root: &'a Layout,
    names: Option<&'a Names>,
    session: Option<Session>,
}

impl<'a> Feed<'a> {
    pub fn new(source: Source<'a>, route: &'a Route, root: &'a Layout, names: Option<&'a Names>) -> Self {
        Self { source, done: false, route, root, names, session: None }
    }

    /// The next roots, which may be none. Safe to call again after a setback, and to cancel.
    pub async fn page(&mut self) -> Result<Page, Setback> {
        let side = if let Source::Scan(_) = self.source { &self.route.from } else { self.route.tracking() };
        let mut session = match self.session.take() {
            Some(session) => session,
            None => Session::open(side, Role::Scanner, self.names.zip(Some(Slot::Scanner))).await?,
        };
        let mut page = Page::default();
        let texts = match &mut self.source {
            Source::Scan(scanner) => {
                page.keys = scanner.page(&mut session).await?;
                self.done = scanner.done;
                Vec::new()
            }
            Source::Listed(list) => {
                let keys = session.call(async |connection| list.next(connection).await).await?;
                self.done = list.is_done();
                keys
            }
            Source::Keys(keys) => {
                self.done = true;
                std::mem::take(keys)
            }
            Source::Run { schema, run, before } => {
                let batch = session
                    .call(async |connection| store::archived_by(connection, schema, *run, *before).await)
                    .await?;
                self.done = batch.is_none();
                *before = batch.as_ref().map_or(*before, |batch| batch.id);
                batch.map(|batch| batch.roots).unwrap_or_default()
            }
            Source::Held { ledger, before } => {
                let held = session
                    .call(async |connection| ledger.held_for_now(connection, *before, SECOND_LOOK_ROOTS).await)
                    .await?;
                self.done = held.len() < SECOND_LOOK_ROOTS;
                *before = held.last().map_or(*before, |&(id, _)| id);
                let keys;
                (page.entries, keys) = held.into_iter().unzip();
                keys
            }
        };
        texts.iter().try_for_each(|text| self.root.parse_key(text, &mut page.keys)).map_err(Setback::BadKey)?;
        self.session = Some(session);
        Ok(page)
    }

    pub async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }
}
