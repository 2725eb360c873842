//! Supplies the keys of the roots that a pass works through, one page at a time.

use super::scan::Scanner;
use crate::engine::connections::Route;
use crate::error::BatchError;
use crate::locks::{LockNames, Slot};
use crate::row::{Layout, Tuples};
use crate::session::{Role, Session};
use crate::store::ledger::{RootList, archived_by};
use crate::store::{BatchId, Ledger, RunId};

/// The batch size for retrying skipped roots. It is large because roots that block each other can only be moved in the
/// same batch.
pub const RETRY_BATCH_ROOTS: usize = 5000;

pub enum RootSource<'a> {
    /// The root table, in key order. Only this variant and `Listed` have a checkpoint.
    Scan(Scanner<'a>),
    /// The roots that a plan lists, or that a filter which reads other rows selected when the pass began.
    Listed(RootList),
    /// The keys that the user gave.
    Keys(Vec<String>),
    /// The roots that a run archived, latest batch first.
    Run { run: RunId, before: BatchId },
    /// The roots that the pass has skipped for a temporary reason.
    Skipped { ledger: &'a Ledger, before: i64 },
}

#[derive(Default)]
pub struct Page {
    pub keys: Tuples,
    /// The id of each root's entry in the list of skipped roots. It is filled only for [`RootSource::Skipped`].
    pub entries: Vec<i64>,
}

pub struct Feed<'a> {
    pub source: RootSource<'a>,
    pub done: bool,
    route: &'a Route,
    pub root: &'a Layout,
    names: Option<&'a LockNames>,
    session: Option<Session>,
}

impl<'a> Feed<'a> {
    pub fn new(source: RootSource<'a>, route: &'a Route, root: &'a Layout, names: Option<&'a LockNames>) -> Self {
        Self { source, done: false, route, root, names, session: None }
    }

    /// Returns the next page of roots, which may be empty. It is safe to cancel, and to call again after an error.
    pub async fn page(&mut self) -> Result<Page, BatchError> {
        let side = if let RootSource::Scan(_) = self.source { &self.route.from } else { &self.route.tracking };
        let mut session = match self.session.take() {
            Some(session) => session,
            None => Session::open(side, Role::Scanner, self.names.zip(Some(Slot::Scanner))).await?,
        };
        let mut page = Page::default();
        let texts = match &mut self.source {
            RootSource::Scan(scanner) => {
                page.keys = scanner.page(&mut session).await?;
                self.done = scanner.done;
                Vec::new()
            }
            RootSource::Listed(list) => {
                let keys = session.call(async |connection| list.next(connection).await).await?;
                self.done = list.is_done();
                keys
            }
            RootSource::Keys(keys) => {
                self.done = true;
                std::mem::take(keys)
            }
            RootSource::Run { run, before } => {
                let schema = &side.endpoint.database;
                let batch =
                    session.call(async |connection| archived_by(connection, schema, *run, *before).await).await?;
                self.done = batch.is_none();
                *before = batch.as_ref().map_or(*before, |batch| batch.id);
                batch.map(|batch| batch.roots).unwrap_or_default()
            }
            RootSource::Skipped { ledger, before } => {
                let skipped = session
                    .call(async |connection| ledger.temporarily_skipped(connection, *before, RETRY_BATCH_ROOTS).await)
                    .await?;
                self.done = skipped.len() < RETRY_BATCH_ROOTS;
                *before = skipped.last().map_or(*before, |&(id, _)| id);
                let keys;
                (page.entries, keys) = skipped.into_iter().unzip();
                keys
            }
        };
        texts.iter().try_for_each(|text| self.root.parse_key(text, &mut page.keys)).map_err(BatchError::BadKey)?;
        self.session = Some(session);
        Ok(page)
    }

    pub async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }
}
