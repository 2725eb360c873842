//! Detects foreign keys and triggers that are added during a run. Neither appears in the definition of the table that
//! it affects, so comparing table definitions would miss them.

use std::cell::RefCell;

use itertools::Itertools;

use crate::error::BatchError;
use crate::mysql::{ident, idents, qualified};
use crate::schema::{self, ChecksumQuery, Event, ForeignKey, Trigger};
use crate::session::Session;
use crate::tables::ResolvedJob;

/// How many missing parent rows the error message lists.
const MAX_PARENTS_LISTED: usize = 10;
const ORPHAN_SEARCH_SECONDS: u32 = 30;

pub struct SchemaWatch {
    /// The checksum of the source's constraints and triggers when they were last read in full, and found unchanged.
    last_checksum: RefCell<String>,
    /// The signatures of the DELETE triggers that are allowed to fire.
    delete_triggers: Vec<String>,
}

/// Which DELETE triggers a run allows to fire.
pub enum AcceptedTriggers {
    None,
    /// The triggers that exist when the run starts.
    Present,
    /// The triggers that the plan's reviewers were shown, identified by their signatures.
    Reviewed(Vec<String>),
}

impl SchemaWatch {
    pub async fn start(
        from: &mut Session,
        resolved: &ResolvedJob,
        accepted: &AcceptedTriggers,
    ) -> Result<Self, BatchError> {
        let delete_triggers = match accepted {
            AcceptedTriggers::Present if resolved.mode.deletes_in_source() => {
                delete_triggers(from, resolved).await?.iter().map(Trigger::signature).collect()
            }
            AcceptedTriggers::Reviewed(triggers) => triggers.clone(),
            _ => Vec::new(),
        };
        Ok(Self { last_checksum: RefCell::default(), delete_triggers })
    }

    /// Checks, at the end of a run, that no new foreign key has orphaned rows. A foreign key can be added between a
    /// batch's last check and its delete, and the delete then ignores it.
    pub async fn confirm_no_orphans(from: &mut Session, resolved: &ResolvedJob) -> Result<(), BatchError> {
        let current = constraints(from, resolved).await?;
        for key in current.iter().filter(|key| !resolved.constraints.contains(key)) {
            let added = format!("foreign key {key} was added during the run");
            match missing_parents(from, key).await {
                Ok(parents) if parents.is_empty() => {}
                Ok(parents) => {
                    return Err(BatchError::Fatal(format!(
                        "{added}, and rows of {} refer to rows of {} that are gone: {}. Nothing was deleted by \
                         cascade. Restore those parent rows, or remove the rows that refer to them",
                        key.table,
                        key.referenced_table,
                        parents.join("; ")
                    )));
                }
                Err(error) => {
                    let table = &key.table;
                    return Err(BatchError::Fatal(format!(
                        "{added}, and rows of {table} may refer to rows that the run deleted. The query that looks \
                         for them failed: {error}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Fails if a foreign key has changed or a DELETE trigger has been added. Call this after the batch's rows are
    /// locked and copied, because from then on no trigger can be added to their tables.
    pub async fn confirm_unchanged(&self, from: &mut Session, resolved: &ResolvedJob) -> Result<(), BatchError> {
        if !resolved.mode.deletes_in_source() {
            return Ok(());
        }
        let flavor = from.server.flavor;
        let checksum =
            ChecksumQuery::of_triggers(flavor, &from.database, &table_names(resolved)).and_constraints(flavor);
        let checksum = from.call(async |connection| checksum.read(connection).await).await?;
        if checksum == *self.last_checksum.borrow() {
            return Ok(());
        }
        let current = constraints(from, resolved).await?;
        let is_changed = |key: &&_| current.contains(key) != resolved.constraints.contains(key);
        if let Some(key) = current.iter().chain(&resolved.constraints).find(is_changed) {
            return Err(BatchError::Fatal(format!(
                "foreign key {key} was added, changed or dropped during the run. The next run checks it before it \
                 starts"
            )));
        }
        let triggers = delete_triggers(from, resolved).await?;
        if let Some(new) = triggers.iter().find(|trigger| !self.delete_triggers.contains(&trigger.signature())) {
            return Err(BatchError::new_trigger(new));
        }
        self.last_checksum.replace(checksum);
        Ok(())
    }
}

async fn delete_triggers(session: &mut Session, resolved: &ResolvedJob) -> Result<Vec<Trigger>, BatchError> {
    let database = session.database.clone();
    let mut triggers =
        session.call(async |connection| schema::triggers(connection, &database, &table_names(resolved)).await).await?;
    triggers.retain(|trigger| trigger.event == Event::Delete);
    Ok(triggers)
}

async fn constraints(session: &mut Session, resolved: &ResolvedJob) -> Result<Vec<ForeignKey>, BatchError> {
    let database = session.database.clone();
    session
        .call(async |connection| schema::incoming_foreign_keys(connection, &database, &table_names(resolved)).await)
        .await
}

/// Lists the first few parent keys that rows refer to through this foreign key, but that do not exist.
async fn missing_parents(session: &mut Session, key: &ForeignKey) -> Result<Vec<String>, BatchError> {
    let pairs = || key.columns.iter().zip(&key.referenced_columns).map(|(child, parent)| (ident(child), ident(parent)));
    let sql = format!(
        "{}; SELECT DISTINCT {} FROM {} c WHERE {} AND NOT EXISTS (SELECT 1 FROM {} p WHERE {}) LIMIT {}",
        session.server.limit_statement_time(ORPHAN_SEARCH_SECONDS),
        idents(&key.columns),
        qualified(&key.schema, &key.table),
        pairs().map(|(child, _)| format!("c.{child} IS NOT NULL")).join(" AND "),
        qualified(&key.referenced_schema, &key.referenced_table),
        pairs().map(|(child, parent)| format!("p.{parent} = c.{child}")).join(" AND "),
        MAX_PARENTS_LISTED + 1
    );
    let describe = |(number, row): (usize, &crate::mysql::TextRow)| match number {
        MAX_PARENTS_LISTED => "and more".to_owned(),
        _ => (0..key.columns.len()).map(|index| row.bytes(index).unwrap_or_default().escape_ascii()).join(","),
    };
    Ok(session.query(sql).await?.iter().enumerate().map(describe).collect())
}

fn table_names(resolved: &ResolvedJob) -> Vec<&str> {
    resolved.moving().map(|(_, job_table)| job_table.name()).collect()
}
