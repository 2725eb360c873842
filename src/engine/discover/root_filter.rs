//! Applies the job's filter to root rows, with `NOW()` fixed at the cutoff time of the pass.

use crate::config::Filter;
use crate::error::BatchError;
use crate::mysql::{NOW_MICROS, enter_client_settings, leave_client_settings};
use crate::row::{ClientSettings, Lock, Lookup, Projection, TableAccess, Tuples};
use crate::session::Session;

pub struct RootFilter {
    /// This is `None` if the roots are given by key, without a filter.
    condition: Option<String>,
    /// Whether the filter reads rows other than the root. If so, it is never part of a locking statement, which could
    /// lock those rows too.
    pub reads_other_rows: bool,
    pub setting: ClientSettings,
}

impl RootFilter {
    pub fn new(filter: Option<&Filter>, cutoff_time: i64) -> Self {
        Self {
            condition: filter.map(Filter::condition),
            reads_other_rows: filter.is_some_and(Filter::reads_other_rows),
            setting: ClientSettings { enter: enter_client_settings(cutoff_time), leave: leave_client_settings() },
        }
    }

    /// Returns the current time on a server, in microseconds since 1970.
    pub async fn server_time(session: &mut Session) -> Result<i64, BatchError> {
        let rows = session.query(format!("SELECT {NOW_MICROS}")).await?;
        Ok(rows[0].parse(0)?)
    }

    pub fn condition(&self) -> &str {
        self.condition.as_deref().unwrap_or("TRUE")
    }

    /// Returns the lookup that reads the given roots if they still match the filter, and the keys to pass to it.
    pub async fn root_lookup<'a>(
        &'a self,
        session: &mut Session,
        unfiltered: Lookup<'a>,
        keys: &Tuples,
    ) -> Result<(Lookup<'a>, Tuples), BatchError> {
        let keys = match self.before_locking(unfiltered.access) {
            Some(lookup) => session.present(lookup, keys).await?,
            None => keys.clone(),
        };
        Ok((self.while_locking(unfiltered), keys))
    }

    /// The lookup that applies the filter before the roots are locked, if it cannot be applied while they are.
    pub fn before_locking<'a>(&'a self, root: &'a TableAccess) -> Option<Lookup<'a>> {
        self.reads_other_rows.then(|| self.with_filter(root.by_key(Projection::Links, Lock::None)))
    }

    /// The lookup that reads and locks the roots.
    pub fn while_locking<'a>(&'a self, unfiltered: Lookup<'a>) -> Lookup<'a> {
        if self.reads_other_rows { unfiltered } else { self.with_filter(unfiltered) }
    }

    /// Evaluates the filter again after the families are locked. This is needed only if it reads other rows, because
    /// those are not locked and may have changed.
    pub async fn confirm(&self, session: &mut Session, root: &TableAccess, roots: &Tuples) -> Result<(), BatchError> {
        if self.reads_other_rows && self.matching(session, root, roots).await?.len() < roots.len() {
            return Err(BatchError::Busy(format!(
                "a row of {} stopped matching the filter while its related rows were being locked",
                root.layout.table
            )));
        }
        Ok(())
    }

    /// Returns the keys of the roots that currently match the filter. It takes no locks.
    pub async fn matching(
        &self,
        session: &mut Session,
        root: &TableAccess,
        keys: &Tuples,
    ) -> Result<Tuples, BatchError> {
        session.present(self.with_filter(root.by_key(Projection::Links, Lock::None)), keys).await
    }

    fn with_filter<'a>(&'a self, lookup: Lookup<'a>) -> Lookup<'a> {
        Lookup { and: self.condition.as_deref(), setting: self.condition.as_ref().map(|_| &self.setting), ..lookup }
    }
}
