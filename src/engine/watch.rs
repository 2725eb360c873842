//! Notices constraints and triggers that appear on the source during a run.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Setback;
use super::session::Session;
use super::shape::Shape;
use crate::config::Mode;
use crate::schema::{self, Trigger};

/// The catalogue is read again once fifty times the cost of reading it has passed, and at least this often.
const LONGEST_GAP: Duration = Duration::from_secs(3);

pub struct Watch {
    database: String,
    triggers: Vec<Trigger>,
    due: Cell<Instant>,
}

impl Watch {
    pub async fn start(session: &mut Session, shape: &Shape, database: &str) -> Result<Self, Setback> {
        let triggers = delete_triggers(session, shape, database).await?;
        Ok(Self { database: database.to_owned(), triggers, due: Cell::new(Instant::now()) })
    }

    /// Call it with the batch's rows locked: from then on, neither kind can be added to their tables.
    pub async fn confirm_unchanged(&self, session: &mut Session, shape: &Shape) -> Result<(), Setback> {
        let started = Instant::now();
        if started < self.due.get() || shape.mode == Mode::Restore {
            return Ok(());
        }
        let names: Vec<&str> = shape.moving().map(|(_, member)| member.name()).collect();
        let now = session
            .call(async |connection| schema::incoming_foreign_keys(connection, &self.database, &names).await)
            .await?;
        let is_changed = |key: &&_| now.contains(key) != shape.constraints.contains(key);
        if let Some(key) = now.iter().chain(&shape.constraints).find(is_changed) {
            return Err(Setback::Fatal(format!(
                "constraint {key} was added, changed or dropped during the run; the next run checks it"
            )));
        }
        if let Some(new) =
            delete_triggers(session, shape, &self.database).await?.iter().find(|found| !self.triggers.contains(found))
        {
            return Err(Setback::Fatal(format!("{new} was added during the run; the next run checks it")));
        }
        self.due.set(Instant::now() + (started.elapsed() * 50).min(LONGEST_GAP));
        Ok(())
    }
}

async fn delete_triggers(session: &mut Session, shape: &Shape, database: &str) -> Result<Vec<Trigger>, Setback> {
    if !matches!(shape.mode, Mode::Archive | Mode::Purge) {
        return Ok(Vec::new());
    }
    let names: Vec<&str> = shape.moving().map(|(_, member)| member.name()).collect();
    let mut triggers = session.call(async |connection| schema::triggers(connection, database, &names).await).await?;
    triggers.retain(|trigger| trigger.event == schema::Event::Delete);
    Ok(triggers)
}
