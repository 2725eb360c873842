//! Which server rows come from and go to, and one worker's connections to them.

use std::time::Duration;

use super::Setback;
use super::session::{Role, Session, Side};
use crate::config::{Config, Mode};
use crate::graph::Graph;
use crate::store::history::History;
use crate::store::locks::{Names, Slot};
use crate::store::sources::Source;

/// What a statement costs a server that is next door.
const LEAST_STATEMENT: Duration = Duration::from_micros(300);

#[derive(Debug, Clone)]
pub struct Route {
    pub mode: Mode,
    pub from: Side,
    /// For a purge, only the ledger is there.
    pub to: Side,
    pub archive: Side,
    pub history: History,
    /// Set where the ledger is not on the server that rows go to.
    ledger: Option<Side>,
    checks_constraints: bool,
    /// For a restore: all jobs of the config, since they share the archive.
    pub jobs: Vec<Graph>,
}

impl Route {
    pub fn new(config: &Config, mode: Mode) -> Self {
        Self::of_source(config, mode, None)
    }

    /// With a source, no other server is accepted at its address.
    pub fn of_source(config: &Config, mode: Mode, known: Option<&Source>) -> Self {
        let server = known.map(|source| source.server.clone());
        let source = Side { name: "source", endpoint: config.source.endpoint.clone(), server };
        let archive = Side { name: "destination", endpoint: config.destination.endpoint.clone(), server: None };
        let tracking = Side { endpoint: config.tracking(), ..archive.clone() };
        let (from, to, ledger) = match mode {
            Mode::Archive | Mode::CopyOnly => (source, archive.clone(), None),
            Mode::Purge => (source, tracking, None),
            Mode::Restore => (archive.clone(), source, Some(tracking)),
        };
        let checks_constraints = mode == Mode::Restore || !config.safety.disable_foreign_key_checks;
        let jobs = config.jobs.values().filter(|_| mode == Mode::Restore).map(Graph::new).collect();
        Self { mode, from, to, archive, history: History::new(config, known), ledger, checks_constraints, jobs }
    }

    /// Where the ledger is.
    pub fn tracking(&self) -> &Side {
        self.ledger.as_ref().unwrap_or(&self.to)
    }

    /// A statement that puts a writer's foreign-key checks as this route has them.
    pub fn constraint_setting(&self) -> String {
        format!("SET foreign_key_checks = {}", u8::from(self.checks_constraints))
    }

    pub async fn connect(&self, names: &Names, worker: usize) -> Result<Links, Setback> {
        let (mut from, mut to) = tokio::try_join!(
            Session::open(&self.from, Role::Reader, Some((names, Slot::Reader(worker)))),
            Session::open(&self.to, Role::Writer, Some((names, Slot::Writer(worker)))),
        )?;
        // Nothing can cascade then, not even through a constraint that is added in the middle of a batch. The run's
        // own locks and its look at the catalogue keep rows from losing their parents.
        tokio::try_join!(from.execute("SET foreign_key_checks = 0"), to.execute(self.constraint_setting()))?;
        let mut ledger = None;
        if let Some(side) = &self.ledger {
            // The open transaction is on the production server now.
            to.execute("SET wait_timeout = 30").await?;
            ledger = Some(Session::open(side, Role::Writer, Some((names, Slot::Ledger(worker)))).await?);
        }
        Ok(Links { from, to, ledger, quickest_commit: None })
    }
}

pub struct Links {
    pub from: Session,
    pub to: Session,
    ledger: Option<Session>,
    pub quickest_commit: Option<Duration>,
}

impl Links {
    pub fn ledger(&mut self) -> &mut Session {
        self.ledger.as_mut().unwrap_or(&mut self.to)
    }

    /// The session on which to commit copies together with their mark. Where the ledger is on the other server, the
    /// copies commit first and alone; such a batch never claims a copy as its own.
    pub async fn ledger_with_copies(&mut self) -> Result<&mut Session, Setback> {
        if let Some(ledger) = &mut self.ledger {
            self.to.execute("COMMIT").await?;
            ledger.execute("BEGIN").await?;
        }
        Ok(self.ledger())
    }

    /// The time since the last call that the smallest batch would have taken too.
    pub fn take_overhead(&mut self) -> Duration {
        let travel = |side: &mut Session| side.quickest.max(LEAST_STATEMENT) * std::mem::take(&mut side.round_trips);
        // Most of the reader's round trips overlap the writer's.
        travel(&mut self.from) / 2 + travel(&mut self.to) + self.quickest_commit.unwrap_or_default()
    }

    pub fn is_fit(&self) -> bool {
        self.from.is_fit() && self.to.is_fit() && self.ledger.as_ref().is_none_or(Session::is_fit)
    }

    /// The reader first: it holds the rows that others may be waiting for.
    pub async fn close(self) {
        for session in [self.from, self.to].into_iter().chain(self.ledger) {
            session.close().await;
        }
    }
}
