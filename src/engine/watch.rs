//! Notices constraints and triggers that appear during a run. Neither shows in the definition of the table that it acts on.

use std::cell::RefCell;

use itertools::Itertools;

use super::Setback;
use super::route::{Links, Route};
use super::session::Session;
use super::shape::Shape;
use crate::mysql::{ident, idents, qualified};
use crate::schema::{self, Event, ForeignKey, Stamp, Trigger};

/// How many rows without a parent are named.
const ORPHANS_NAMED: usize = 10;
const ORPHAN_SEARCH_SECONDS: u32 = 30;

pub struct Watch {
    source: Watched,
    archive: Watched,
    /// The signatures of those that may fire.
    delete_triggers: Vec<String>,
}

struct Watched {
    database: String,
    /// The stamp of the catalogue when it was last read in full, and found in order.
    stamp: RefCell<String>,
}

/// Which DELETE triggers a run lets fire.
pub enum Accepted {
    None,
    /// Those that are there when it starts.
    Present,
    /// Those that its plan's reviewers were shown, by their signatures.
    Reviewed(Vec<String>),
}

impl Watch {
    pub async fn start(from: &mut Session, shape: &Shape, route: &Route, accepted: &Accepted) -> Result<Self, Setback> {
        let [source, archive] = [&route.from, &route.to]
            .map(|side| Watched { database: side.endpoint.database.clone(), stamp: RefCell::default() });
        let delete_triggers = match accepted {
            Accepted::Present if shape.mode.deletes_in_source() => {
                source.triggers(from, shape, Event::Delete).await?.iter().map(Trigger::signature).collect()
            }
            Accepted::Reviewed(triggers) => triggers.clone(),
            _ => Vec::new(),
        };
        Ok(Self { source, archive, delete_triggers })
    }

    /// Call it with the batch's rows locked and copied: from then on, no trigger can be added to their tables.
    pub async fn confirm_unchanged(&self, links: &mut Links, shape: &Shape) -> Result<(), Setback> {
        tokio::try_join!(self.look_at_source(&mut links.from, shape), self.look_at_archive(&mut links.to, shape))?;
        Ok(())
    }

    /// For the end of a run. A constraint can be added between a batch's look and its delete, which then goes past it.
    pub async fn confirm_no_orphans(&self, from: &mut Session, shape: &Shape) -> Result<(), Setback> {
        let now = self.source.constraints(from, shape).await?;
        for key in now.iter().filter(|key| !shape.constraints.contains(key)) {
            let added = format!("constraint {key} was added during the run");
            match orphans(from, key).await {
                Ok(parents) if parents.is_empty() => {}
                Ok(parents) => {
                    return Err(Setback::Fatal(format!(
                        "{added}, and rows of {} refer to rows of {} that are gone: {}. Nothing went by cascade. \
                         Restore those parents, or remove the rows that refer to them",
                        key.table,
                        key.referenced_table,
                        parents.join("; ")
                    )));
                }
                Err(setback) => {
                    let table = &key.table;
                    return Err(Setback::Fatal(format!(
                        "{added}, and rows of {table} may have lost their parent: {setback}"
                    )));
                }
            }
        }
        Ok(())
    }

    async fn look_at_source(&self, from: &mut Session, shape: &Shape) -> Result<(), Setback> {
        if !shape.mode.deletes_in_source() {
            return Ok(());
        }
        let flavor = from.server.flavor;
        let stamp = Stamp::of_triggers(flavor, &self.source.database, &names(shape)).and_constraints(flavor);
        let stamp = from.call(async |connection| stamp.read(connection).await).await?;
        if stamp == *self.source.stamp.borrow() {
            return Ok(());
        }
        let now = self.source.constraints(from, shape).await?;
        let is_changed = |key: &&_| now.contains(key) != shape.constraints.contains(key);
        if let Some(key) = now.iter().chain(&shape.constraints).find(is_changed) {
            return Err(Setback::Fatal(format!(
                "constraint {key} was added, changed or dropped during the run; the next run checks it"
            )));
        }
        none_added(&self.source.triggers(from, shape, Event::Delete).await?, &self.delete_triggers)?;
        self.source.stamp.replace(stamp);
        Ok(())
    }

    /// Only SHA-256 would see what a trigger does to a copy.
    async fn look_at_archive(&self, to: &mut Session, shape: &Shape) -> Result<(), Setback> {
        if !shape.mode.copies_to_archive() {
            return Ok(());
        }
        let stamp = Stamp::of_triggers(to.server.flavor, &self.archive.database, &names(shape));
        let stamp = to.call(async |connection| stamp.read(connection).await).await?;
        if stamp != *self.archive.stamp.borrow() {
            none_added(&self.archive.triggers(to, shape, Event::Insert).await?, &[])?;
            self.archive.stamp.replace(stamp);
        }
        Ok(())
    }
}

impl Watched {
    async fn triggers(&self, session: &mut Session, shape: &Shape, event: Event) -> Result<Vec<Trigger>, Setback> {
        let mut triggers =
            session.call(async |connection| schema::triggers(connection, &self.database, &names(shape)).await).await?;
        triggers.retain(|trigger| trigger.event == event);
        Ok(triggers)
    }

    async fn constraints(&self, session: &mut Session, shape: &Shape) -> Result<Vec<ForeignKey>, Setback> {
        session
            .call(async |connection| schema::incoming_foreign_keys(connection, &self.database, &names(shape)).await)
            .await
    }
}

/// The first of the parents that a constraint's rows refer to, and that are not there.
async fn orphans(session: &mut Session, key: &ForeignKey) -> Result<Vec<String>, Setback> {
    let pairs = || key.columns.iter().zip(&key.referenced_columns).map(|(own, parent)| (ident(own), ident(parent)));
    let sql = format!(
        "{}; SELECT DISTINCT {} FROM {} c WHERE {} AND NOT EXISTS (SELECT 1 FROM {} p WHERE {}) LIMIT {}",
        session.server.limit_statement_time(ORPHAN_SEARCH_SECONDS),
        idents(&key.columns),
        qualified(&key.schema, &key.table),
        pairs().map(|(own, _)| format!("c.{own} IS NOT NULL")).join(" AND "),
        qualified(&key.referenced_schema, &key.referenced_table),
        pairs().map(|(own, parent)| format!("p.{parent} = c.{own}")).join(" AND "),
        ORPHANS_NAMED + 1
    );
    let named = |(number, row): (usize, &crate::mysql::TextRow)| match number {
        ORPHANS_NAMED => "and more".to_owned(),
        _ => (0..key.columns.len()).map(|place| row.bytes(place).unwrap_or_default().escape_ascii()).join(","),
    };
    Ok(session.query(sql).await?.iter().enumerate().map(named).collect())
}

fn none_added(found: &[Trigger], known: &[String]) -> Result<(), Setback> {
    match found.iter().find(|trigger| !known.contains(&trigger.signature())) {
        Some(new) => Err(Setback::Fatal(format!("{new} was added or changed during the run; the next run checks it"))),
        None => Ok(()),
    }
}

fn names(shape: &Shape) -> Vec<&str> {
    shape.moving().map(|(_, member)| member.name()).collect()
}
