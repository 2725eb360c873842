//! Checks that nothing a run depends on has changed: the server's clock, the foreign keys and triggers, and the copies
//! in the archive.

use super::SchemaWatch;
use super::lost_writes::RecentCopies;
use crate::engine::connections::{Connections, Route};
use crate::error::BatchError;
use crate::mysql::NOW_MICROS;
use crate::session::{Role, Session};
use crate::store::ledger::is_in_future;
use crate::tables::{DiscoveredRows, ResolvedJob};

pub struct Guards {
    /// The value of `NOW()` in the filter, in microseconds since 1970.
    cutoff_time: i64,
    schema: SchemaWatch,
    recent_copies: RecentCopies,
}

impl Guards {
    pub fn new(cutoff_time: i64, schema: SchemaWatch) -> Self {
        Self { cutoff_time, schema, recent_copies: RecentCopies::default() }
    }

    /// Begins a batch's transactions. The same requests check that the server's clock has not been set back, and that
    /// recent copies are still in the archive.
    pub async fn begin(&self, connections: &mut Connections, resolved: &ResolvedJob) -> Result<(), BatchError> {
        let Connections { from, to, .. } = connections;
        let begin = match resolved.mode.deletes() {
            true => "BEGIN",
            false => {
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
            }
        };
        let writing = async {
            match resolved.mode.copies_to_archive() {
                true => self.recent_copies.begin(to.copies(), resolved.root()).await,
                false => to.begin().await,
            }
        };
        let (now, ()) = tokio::try_join!(from.query(format!("{begin}; SELECT {NOW_MICROS}")), writing)?;
        if is_in_future(self.cutoff_time, now[0].parse(0)?) {
            return Err(BatchError::Fatal(format!(
                "the clock of the {} has been set back to before this run's cutoff time (the value of NOW() in the \
                 filter). Check that the server's clock is right",
                from.name
            )));
        }
        Ok(())
    }

    /// Fails if a constraint or a trigger has appeared. Call it with the batch's rows locked and copied.
    pub async fn before_delete(&self, connections: &mut Connections, resolved: &ResolvedJob) -> Result<(), BatchError> {
        let Connections { from, to, .. } = connections;
        let archive = async {
            match resolved.mode.copies_to_archive() {
                true => to.copies().confirm_no_triggers(resolved).await,
                false => Ok(()),
            }
        };
        tokio::try_join!(self.schema.confirm_unchanged(from, resolved), archive).map(drop)
    }

    pub fn after_batch(&self, discovered: &DiscoveredRows) {
        self.recent_copies.add(discovered);
    }

    pub fn has_moved_a_batch(&self) -> bool {
        !self.recent_copies.is_empty()
    }

    /// Confirms that the archive still has the run's latest copies, and that no row in the source has been orphaned.
    pub async fn after_run(&self, route: &Route, resolved: &ResolvedJob) -> Result<(), BatchError> {
        let copies = async {
            if let Some(archive) = route.to.as_ref().filter(|_| resolved.mode.copies_to_archive()) {
                let mut to = archive.open_writer(None).await?;
                self.recent_copies.begin(&mut to, resolved.root()).await?;
                to.close().await;
            }
            Ok(())
        };
        let parents = async {
            if resolved.mode.deletes_in_source() {
                let mut from = Session::open(&route.from, Role::Scanner, None).await?;
                SchemaWatch::confirm_no_orphans(&mut from, resolved).await?;
                from.close().await;
            }
            Ok(())
        };
        let (copies, parents) = tokio::join!(copies, parents);
        copies.and(parents)
    }
}
