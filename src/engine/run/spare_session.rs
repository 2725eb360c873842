//! One connection for the short reads and writes that a run makes outside its batches. They are retried after transient
//! errors.

use std::cell::Cell;

use super::control::{Interruption, Signals};
use super::retry::with_retries;
use crate::error::BatchError;
use crate::locks::{LockNames, Slot};
use crate::mysql::{self, Connection};
use crate::session::{Role, Session, Side};
use crate::store::Ledger;

pub struct SpareSession<'a> {
    pub ledger: &'a Ledger,
    pub signals: &'a Signals<'a>,
    tracking: &'a Side,
    names: &'a LockNames,
    /// The session that was used last, and the server that it is connected to.
    idle: Cell<Option<(Side, Session)>>,
}

impl<'a> SpareSession<'a> {
    pub fn new(ledger: &'a Ledger, tracking: &'a Side, names: &'a LockNames, signals: &'a Signals<'a>) -> Self {
        Self { ledger, signals, tracking, names, idle: Cell::default() }
    }

    /// Runs `work` on the tracking tables. It must be safe to repeat.
    pub async fn with_ledger<T>(
        &self,
        work: impl AsyncFn(&Ledger, &mut Connection) -> mysql::Result<T>,
    ) -> Result<T, Interruption> {
        self.on(self.tracking, async |session| {
            session.call(async |connection| work(self.ledger, connection).await).await
        })
        .await
    }

    /// Runs `work` on the given server. It must be safe to repeat.
    pub async fn on<T>(
        &self,
        side: &Side,
        work: impl AsyncFn(&mut Session) -> Result<T, BatchError>,
    ) -> Result<T, Interruption> {
        let attempt = async || {
            let mut session = match self.idle.take().filter(|(last, session)| last == side && session.is_reusable()) {
                Some((_, session)) => session,
                None => Session::open(side, Role::Writer, Some((self.names, Slot::Spare))).await?,
            };
            let value = work(&mut session).await?;
            self.idle.set(Some((side.clone(), session)));
            Ok(value)
        };
        with_retries(self.signals, attempt).await
    }

    /// Closes the idle connection. The next call opens a new one.
    pub async fn close(&self) {
        if let Some((_, session)) = self.idle.take() {
            session.close().await;
        }
    }
}
