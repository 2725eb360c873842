//! Notices constraints and triggers that appear during a run. Neither shows in the definition of the table that it acts on.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::Setback;
use super::route::{Links, Route};
use super::session::Session;
use super::shape::Shape;
use crate::config::Mode;
use crate::schema::{self, Event, Trigger};

/// Every batch looks at the catalogue, unless even the quickest look has taken this long.
const SLOW_LOOK: Duration = Duration::from_millis(100);
/// The time between looks at such a catalogue.
const GAP: Duration = Duration::from_secs(3);

pub struct Watch {
    source: Watched,
    archive: Watched,
    /// Those that the checks have let pass.
    delete_triggers: Vec<Trigger>,
    quickest: Cell<Duration>,
    last_look: Cell<Instant>,
}

struct Watched {
    database: String,
    /// The stamp of the catalogue when it was last read in full, and found in order.
    stamp: RefCell<String>,
}

impl Watch {
    pub async fn start(from: &mut Session, shape: &Shape, route: &Route) -> Result<Self, Setback> {
        let [source, archive] = [&route.from, &route.to]
            .map(|side| Watched { database: side.endpoint.database.clone(), stamp: RefCell::default() });
        let delete_triggers = match shape.mode {
            Mode::Archive | Mode::Purge => source.triggers(from, shape, Event::Delete).await?,
            Mode::CopyOnly | Mode::Restore => Vec::new(),
        };
        let (quickest, last_look) = (Cell::new(Duration::MAX), Cell::new(Instant::now()));
        Ok(Self { source, archive, delete_triggers, quickest, last_look })
    }

    /// Call it with the batch's rows locked and copied: from then on, neither kind can be added to their tables.
    pub async fn confirm_unchanged(&self, links: &mut Links, shape: &Shape) -> Result<(), Setback> {
        let (started, quickest) = (Instant::now(), self.quickest.get());
        if (SLOW_LOOK..Duration::MAX).contains(&quickest) && self.last_look.get().elapsed() < GAP {
            return Ok(());
        }
        let (source, archive) =
            tokio::try_join!(self.look_at_source(&mut links.from, shape), self.look_at_archive(&mut links.to, shape))?;
        // A full reading says nothing about the cost of a look.
        if source && archive {
            self.quickest.set(self.quickest.get().min(started.elapsed()));
        }
        self.last_look.set(started);
        Ok(())
    }

    /// Says whether the stamp was enough.
    async fn look_at_source(&self, from: &mut Session, shape: &Shape) -> Result<bool, Setback> {
        if !matches!(shape.mode, Mode::Archive | Mode::Purge) {
            return Ok(true);
        }
        let (database, flavor) = (&self.source.database, from.server.flavor);
        let stamp = from
            .call(async |connection| schema::trigger_and_constraint_stamp(connection, flavor, database).await)
            .await?;
        if stamp == *self.source.stamp.borrow() {
            return Ok(true);
        }
        let now = from
            .call(async |connection| schema::incoming_foreign_keys(connection, database, &names(shape)).await)
            .await?;
        let is_changed = |key: &&_| now.contains(key) != shape.constraints.contains(key);
        if let Some(key) = now.iter().chain(&shape.constraints).find(is_changed) {
            return Err(Setback::Fatal(format!(
                "constraint {key} was added, changed or dropped during the run; the next run checks it"
            )));
        }
        none_added(&self.source.triggers(from, shape, Event::Delete).await?, &self.delete_triggers)?;
        self.source.stamp.replace(stamp);
        Ok(false)
    }

    /// Only SHA-256 would see what a trigger does to a copy.
    async fn look_at_archive(&self, to: &mut Session, shape: &Shape) -> Result<bool, Setback> {
        if !matches!(shape.mode, Mode::Archive | Mode::CopyOnly) {
            return Ok(true);
        }
        let stamp = to.call(async |connection| schema::trigger_stamp(connection, &self.archive.database).await).await?;
        if stamp == *self.archive.stamp.borrow() {
            return Ok(true);
        }
        none_added(&self.archive.triggers(to, shape, Event::Insert).await?, &[])?;
        self.archive.stamp.replace(stamp);
        Ok(false)
    }
}

impl Watched {
    async fn triggers(&self, session: &mut Session, shape: &Shape, event: Event) -> Result<Vec<Trigger>, Setback> {
        let mut triggers =
            session.call(async |connection| schema::triggers(connection, &self.database, &names(shape)).await).await?;
        triggers.retain(|trigger| trigger.event == event);
        Ok(triggers)
    }
}

fn none_added(found: &[Trigger], known: &[Trigger]) -> Result<(), Setback> {
    match found.iter().find(|trigger| !known.contains(trigger)) {
        Some(new) => Err(Setback::Fatal(format!("{new} was added during the run; the next run checks it"))),
        None => Ok(()),
    }
}

fn names(shape: &Shape) -> Vec<&str> {
    shape.moving().map(|(_, member)| member.name()).collect()
}
