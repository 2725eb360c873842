//! Where a pass gets its roots from.

use super::Setback;
use super::pass::Pass;
use super::scan::Scanner;
use super::session::{Role, Session};
use crate::row::Tuples;
use crate::store::RunId;
use crate::store::locks::Slot;

/// Roots that block each other can leave only in one batch, so a second look takes many at a time.
pub const SECOND_LOOK_ROOTS: usize = 5000;

pub enum Source<'a> {
    /// The root table, in key order. Only this source has a position.
    Scan(Scanner<'a>),
    Keys(Vec<String>),
    /// The roots that a run archived, latest batch first.
    Run { run: RunId, before: i64 },
    /// The roots that the pass has held back for a reason that may be gone.
    Held { before: i64 },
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
    session: Option<Session>,
}

impl<'a> Feed<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, done: false, session: None }
    }

    /// The next roots, which may be none. Safe to call again after a setback, and to cancel.
    pub async fn page(&mut self, pass: &Pass<'_>) -> Result<Page, Setback> {
        let side = if let Source::Scan(_) = self.source { &pass.route.from } else { pass.route.tracking() };
        let mut session = match self.session.take() {
            Some(session) => session,
            None => Session::open(side, Role::Scanner, Some((pass.names, Slot::Scanner))).await?,
        };
        let (ledger, mut page) = (&pass.ledger, Page::default());
        let texts = match &mut self.source {
            Source::Scan(scanner) => {
                page.keys = scanner.page(&mut session).await?;
                self.done = scanner.done;
                Vec::new()
            }
            Source::Keys(keys) => {
                self.done = true;
                std::mem::take(keys)
            }
            Source::Run { run, before } => {
                let batch = session.call(async |connection| ledger.archived_by(connection, *run, *before).await).await?;
                self.done = batch.is_none();
                *before = batch.as_ref().map_or(*before, |batch| batch.id);
                batch.map(|batch| batch.roots).unwrap_or_default()
            }
            Source::Held { before } => {
                let held = session.call(async |connection| ledger.held_for_now(connection, *before, SECOND_LOOK_ROOTS).await).await?;
                self.done = held.len() < SECOND_LOOK_ROOTS;
                *before = held.last().map_or(*before, |&(id, _)| id);
                let keys;
                (page.entries, keys) = held.into_iter().unzip();
                keys
            }
        };
        let layout = &pass.shape.root().layout;
        texts.iter().try_for_each(|text| layout.parse_key(text, &mut page.keys)).map_err(Setback::Fatal)?;
        self.session = Some(session);
        Ok(page)
    }

    pub async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }
}
