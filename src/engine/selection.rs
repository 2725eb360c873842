//! Which roots a pass takes: its filter, at its fixed clock.

use super::Setback;
use super::session::Session;
use crate::config::Filter;
use crate::mysql::{NOW_MICROS, enter_client_settings, leave_client_settings};
use crate::row::{Access, Lock, Lookup, Projection, Setting, Tuples};

pub struct Selection {
    /// `None` where the roots are simply listed.
    condition: Option<String>,
    /// Such a filter is never part of a locking statement, where it could lock the other rows that it reads.
    pub reads_other_rows: bool,
    pub setting: Setting,
}

impl Selection {
    pub fn new(filter: Option<&Filter>, clock: i64) -> Self {
        Self {
            condition: filter.map(Filter::condition),
            reads_other_rows: filter.is_some_and(Filter::reads_other_rows),
            setting: Setting { enter: enter_client_settings(clock), leave: leave_client_settings() },
        }
    }

    /// The present time on a server, in microseconds since 1970.
    pub async fn clock(session: &mut Session) -> Result<i64, Setback> {
        let rows = session.query(format!("SELECT {NOW_MICROS}")).await?;
        Ok(rows[0].parse(0)?)
    }

    pub fn condition(&self) -> &str {
        self.condition.as_deref().unwrap_or("TRUE")
    }

    /// How to read those of the given roots that match now, and the keys to ask for.
    pub async fn roots<'a>(
        &'a self,
        session: &mut Session,
        plain: Lookup<'a>,
        keys: &Tuples,
    ) -> Result<(Lookup<'a>, Tuples), Setback> {
        if self.reads_other_rows {
            return Ok((plain, self.matching(session, plain.access, keys).await?));
        }
        Ok((self.narrow(plain), keys.clone()))
    }

    /// Evaluates the filter again, now that the families are locked, if it can have changed its mind.
    pub async fn confirm(&self, session: &mut Session, root: &Access, roots: &Tuples) -> Result<(), Setback> {
        if self.reads_other_rows && self.matching(session, root, roots).await?.len() < roots.len() {
            return Err(Setback::Busy(
                "a root stopped matching the filter while its family was being locked".to_owned(),
            ));
        }
        Ok(())
    }

    /// Those of the roots that match now, read without locks.
    pub async fn matching(&self, session: &mut Session, root: &Access, keys: &Tuples) -> Result<Tuples, Setback> {
        session.present(self.narrow(root.by_key(Projection::Links, Lock::None)), keys).await
    }

    fn narrow<'a>(&'a self, lookup: Lookup<'a>) -> Lookup<'a> {
        Lookup { and: self.condition.as_deref(), setting: self.condition.as_ref().map(|_| &self.setting), ..lookup }
    }
}
