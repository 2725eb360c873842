//! Describes where an archive is, and how to reach its batch history in the tracking tables.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crate::config::Config;
use crate::error::BatchError;
use crate::mysql;
use crate::row::{Layout, TableAccess};
use crate::schema::Table;
use crate::session::{Role, Session, Side};
use crate::store::ledger::History;
use crate::store::sources::Source;

pub struct Archive {
    pub(super) side: Side,
    history: History,
    /// Where the tracking tables are, if a connection to the archive cannot reach them.
    separate_tracking: Option<Side>,
    idle_tracking_session: Cell<Option<Session>>,
    checks_foreign_keys: bool,
    /// Whether this is the source, which a restore writes to. Rows there are never moved to a versions table.
    pub(super) is_source: bool,
    /// A cache of the tables that have been read in the layout that a batch verified, keyed by layout id and table
    /// name. An error says why a table cannot be read that way.
    pub(super) verified_tables: RefCell<HashMap<(String, String), Result<VerifiedTable, String>>>,
    /// The checksum of the archive's triggers when they were last checked.
    pub(super) checked_triggers: RefCell<String>,
}

/// A table with the layout that reads its rows as a batch hashed them.
#[derive(Clone)]
pub(super) struct VerifiedTable {
    pub table: Rc<Table>,
    pub layout: Rc<Layout>,
    /// This is cached because it learns how many rows fit in a page. It is `None` for a versions table.
    pub access: Option<Rc<TableAccess>>,
}

impl Archive {
    /// Returns the config's archive. Its row histories distinguish the batches of `source` from those of other sources.
    pub fn new(config: &Config, source: Option<&Source>) -> Rc<Self> {
        Rc::new(Self::at(Side::destination(config), config, source))
    }

    /// Returns the source as the target of a restore. Rows are written and verified there as they are in a MySQL
    /// archive.
    pub fn for_restore(config: &Config, source: Option<&Source>) -> Rc<Self> {
        let separate_tracking = Some(Side::tracking(config));
        let archive = Self::at(Side::source(config, source), config, source);
        Rc::new(Self { separate_tracking, checks_foreign_keys: true, is_source: true, ..archive })
    }

    fn at(side: Side, config: &Config, source: Option<&Source>) -> Self {
        let tracking = Side::tracking(config);
        let is_shared = tracking.endpoint.with_database(&side.endpoint.database) == side.endpoint;
        Self {
            side,
            history: History::new(config, source),
            separate_tracking: (!is_shared).then_some(tracking),
            idle_tracking_session: Cell::default(),
            checks_foreign_keys: !config.safety.disable_foreign_key_checks,
            is_source: false,
            verified_tables: RefCell::default(),
            checked_triggers: RefCell::default(),
        }
    }

    /// The server and schema in which the archived rows can be queried as tables.
    pub fn as_sql_tables(&self) -> &Side {
        &self.side
    }

    /// Whether the tracking tables can be written on the archive's connection, and so commit together with the rows.
    pub fn shares_tracking_connection(&self) -> bool {
        self.separate_tracking.is_none()
    }

    /// The statement that turns a writer's foreign key checks on or off, as the config asks.
    pub(super) fn foreign_key_setting(&self) -> String {
        format!("SET foreign_key_checks = {}", u8::from(self.checks_foreign_keys))
    }

    /// Runs `query` on the archive's batch history. It uses the archive's `session` if that can reach the tracking
    /// tables, and a separate connection otherwise.
    pub(super) async fn with_history<T>(
        &self,
        session: &mut Session,
        query: impl AsyncFnOnce(&History, &mut mysql::Connection) -> mysql::Result<T>,
    ) -> Result<T, BatchError> {
        let query = async |connection: &mut mysql::Connection| query(&self.history, connection).await;
        let Some(side) = &self.separate_tracking else { return session.call(query).await };
        let mut tracking = match self.idle_tracking_session.take().filter(Session::is_reusable) {
            Some(idle) => idle,
            None => Session::open(side, Role::Writer, None).await?,
        };
        let value = tracking.call(query).await?;
        self.idle_tracking_session.set(Some(tracking));
        Ok(value)
    }
}
